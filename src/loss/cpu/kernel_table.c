#include "loss/cpu/kernel_table.h"

// kernels.cmake makes these.
extern const chl_cpu_kernels chl_baseline_1, chl_baseline_4, chl_baseline_8;
extern const chl_cpu_kernels chl_avx2_1, chl_avx2_4, chl_avx2_8, chl_avx2_16, chl_avx512_16;
extern const chl_cpu_kernels chl_neon_1, chl_neon_4, chl_neon_8, chl_neon_16;

// In the order of chl_isas.
static const chl_cpu_kernels *const table[][5] = {
    {&chl_baseline_1, &chl_baseline_4, &chl_baseline_8},
#if defined(__x86_64__)
    {&chl_avx2_1, &chl_avx2_4, &chl_avx2_8, &chl_avx2_16},
    {&chl_avx2_1, &chl_avx2_4, &chl_avx2_8, &chl_avx512_16},
#elif defined(__aarch64__)
    {&chl_neon_1, &chl_neon_4, &chl_neon_8, &chl_neon_16},
#endif
};

const chl_cpu_kernels *const *chl_cpu_kernels_of(const chl_isa *isa) {
  return table[isa - chl_isas];
}
