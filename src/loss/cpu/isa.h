// The instruction sets that the CPU back end was compiled for, and the choice among them.
#ifndef CHL_LOSS_CPU_ISA_H
#define CHL_LOSS_CPU_ISA_H

#include <stdbool.h>

#include "base/error.h"

// The environment variable that forces an instruction set by name. chl_loss_new reads it.
#define CHL_ISA_VARIABLE "CHAINLAT_CPU"

enum { CHL_ISA_WIDTHS = 4 };

typedef struct {
  const char *name;  // "baseline", "avx2", "avx512" or "neon".
  bool (*runs_here)(void);
  // Narrowest first, and NULL after the widest. They all give a sequence the same bits.
  const struct chl_cpu_kernels *kernels[CHL_ISA_WIDTHS + 1];
} chl_isa;

// Slowest first. The first runs everywhere, and a row with no name ends the table.
extern const chl_isa chl_isas[];

// The one that CHL_ISA_VARIABLE names, or else the fastest that this processor runs.
CHL_MUST_USE chl_status chl_isa_choose(const chl_isa **out);

#endif
