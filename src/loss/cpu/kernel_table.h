// The CPU back end's kernels for each instruction set.
#ifndef CHL_LOSS_CPU_KERNEL_TABLE_H
#define CHL_LOSS_CPU_KERNEL_TABLE_H

#include "base/simd/isa.h"
#include "loss/cpu/kernel_types.h"

// Narrowest first, and NULL after the widest. They all give a sequence the same bits.
const chl_cpu_kernels *const *chl_cpu_kernels_of(const chl_isa *isa);

#endif
