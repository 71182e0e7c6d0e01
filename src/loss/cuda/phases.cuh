#pragma once
#ifdef PHASES
#include <stdio.h>
#define PHASE_INIT                 \
  uint32_t phase_[5] = {}, clock_; \
  asm volatile("mov.u32 %0, %%clock;" : "=r"(clock_)::"memory");
#define PHASE(i)                                                 \
  {                                                              \
    uint32_t now_;                                               \
    asm volatile("mov.u32 %0, %%clock;" : "=r"(now_)::"memory"); \
    phase_[i] += now_ - clock_;                                  \
    clock_ = now_;                                               \
  }
#define PHASE_PRINT(name)                                                                    \
  if (lane_index() == 0 && (warp_index() == 0 || warp_index() >= 15) && warp_index() < 18 && \
      blockIdx.y == 0 && blockIdx.x % (gridDim.x / 2 + 1) == 3) {                            \
    int n = member.pass.end - member.pass.begin;                                             \
    printf(name " b%d w%d %d %d %d %d %d\n", blockIdx.x, warp_index(), phase_[0] / n,        \
           phase_[1] / n, phase_[2] / n, phase_[3] / n, phase_[4] / n);                      \
  }
#else
#define PHASE_INIT
#define PHASE(i)
#define PHASE_PRINT(name)
#endif
#ifndef BWD_BOUND
#define BWD_BOUND 512
#endif
#ifndef FWD_BOUND
#define FWD_BOUND 640
#endif
