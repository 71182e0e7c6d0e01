// Alphas and posteriors often underflow, and many processors take a hundred times as long over a
// denormal number. So a thread flushes them to zero while it works for the loss.
#ifndef CHL_LOSS_CPU_FLOAT_MODE_H
#define CHL_LOSS_CPU_FLOAT_MODE_H

#include <stdint.h>

// The mode also rounds to nearest and traps nothing, whatever the caller had chosen.
#if defined(__x86_64__)
#include <xmmintrin.h>
enum { CHL_FLUSHING_MODE = 0x9fc0 };
static inline uint64_t chl_get_float_mode(void) { return _mm_getcsr(); }
static inline void chl_set_float_mode(uint64_t mode) { _mm_setcsr((unsigned)mode); }
#elif defined(__aarch64__)
enum { CHL_FLUSHING_MODE = 1 << 24 };
static inline uint64_t chl_get_float_mode(void) {
  uint64_t mode;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
static inline void chl_set_float_mode(uint64_t mode) {
  __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory");
}
#else
enum { CHL_FLUSHING_MODE = 0 };
static inline uint64_t chl_get_float_mode(void) { return 0; }
static inline void chl_set_float_mode(uint64_t mode) { (void)mode; }
#endif

#endif
