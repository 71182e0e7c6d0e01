// The instruction sets that vector kernels are compiled for, and the choice among them.
// cmake/Cpu.cmake says how a folder adds kernels.
#ifndef CHL_BASE_SIMD_ISA_H
#define CHL_BASE_SIMD_ISA_H

#include <stdbool.h>

#include "base/error.h"

// The environment variable that forces an instruction set by name.
#define CHL_ISA_VARIABLE "CHAINLAT_CPU"

// X(name, ...) for each, in the order of chl_isas.
#if defined(__x86_64__)
#define CHL_EACH_ISA(X, ...) X(baseline, __VA_ARGS__) X(avx2, __VA_ARGS__) X(avx512, __VA_ARGS__)
#elif defined(__aarch64__)
#define CHL_EACH_ISA(X, ...) X(baseline, __VA_ARGS__) X(neon, __VA_ARGS__)
#else
#define CHL_EACH_ISA(X, ...) X(baseline, __VA_ARGS__)
#endif

// Defines the array `name`, indexed as chl_isas is, of the addresses of name_baseline, name_avx2...
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments form declarators.
#define CHL_ISA_TABLE(type, name)           \
  CHL_EACH_ISA(CHL_ISA_DECLARE, type, name) \
  static const type *const name[] = {CHL_EACH_ISA(CHL_ISA_ADDRESS, name)}
#define CHL_ISA_DECLARE(isa, type, name) extern const type name##_##isa;
#define CHL_ISA_ADDRESS(isa, name) &name##_##isa,
// NOLINTEND(bugprone-macro-parentheses)

typedef struct {
  const char *name;  // "baseline", "avx2", "avx512" or "neon".
  bool (*runs_here)(void);
} chl_isa;

// Slowest first. The first runs everywhere, and a row with no name ends the table.
extern const chl_isa chl_isas[];

// The one that CHL_ISA_VARIABLE names, or else the fastest that this processor runs.
CHL_MUST_USE chl_status chl_isa_choose(const chl_isa **out);

#endif
