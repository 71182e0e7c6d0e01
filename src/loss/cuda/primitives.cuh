// Everything that needs PTX or differs between architectures. The tests' emulator replaces this file.
#ifndef CHL_LOSS_CUDA_PRIMITIVES_CUH
#define CHL_LOSS_CUDA_PRIMITIVES_CUH

#include <stdint.h>

#define KERNEL(threads) extern "C" __global__ void __launch_bounds__(threads, 1)
#define DEVICE __device__ __forceinline__

DEVICE char *shared_memory() {
  extern __shared__ float4 dynamic_shared[];
  return reinterpret_cast<char *>(dynamic_shared);
}

// Starts to copy 16 bytes from global to shared memory, past the L1 cache.
DEVICE void copy_async(void *to, const void *from) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;"
               :
               : "r"(static_cast<uint32_t>(__cvta_generic_to_shared(to))), "l"(from)
               : "memory");
#else
  *static_cast<float4 *>(to) = __ldcg(static_cast<const float4 *>(from));
#endif
}

// Waits for this thread's copies.
DEVICE void finish_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

// Named barriers, for `threads` of the block. Passing one does not wait for the others.
DEVICE void wait_at(int barrier, int threads) {
  asm volatile("bar.sync %0, %1;" ::"r"(barrier), "r"(threads) : "memory");
}

DEVICE void pass_by(int barrier, int threads) {
  asm volatile("bar.arrive %0, %1;" ::"r"(barrier), "r"(threads) : "memory");
}

// Makes the compiler finish computing a value here and keep it in a register. Left alone, it spreads
// the parts of an address over the inner loops.
DEVICE uint32_t pinned(uint32_t value) {
  asm volatile("" : "+r"(value));
  return value;
}

// For global memory.
template <typename T>
DEVICE T *pinned(T *address) {
  asm volatile("" : "+l"(address));
  __builtin_assume(__isGlobal(address));
  return address;
}

DEVICE void prefetch(const void *address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }

// Adds one, after all the writes that happened before it have become visible to the device.
DEVICE void release_increment(uint32_t *counter) {
#if __CUDA_ARCH__ >= 700
  asm volatile("red.release.gpu.global.add.u32 [%0], 1;" ::"l"(counter) : "memory");
#else
  __threadfence();
  atomicAdd(counter, 1);
#endif
}

DEVICE uint32_t acquire_load(const uint32_t *counter) {
  uint32_t value;
#if __CUDA_ARCH__ >= 700
  asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(value) : "l"(counter) : "memory");
#else
  value = *static_cast<const volatile uint32_t *>(counter);
  __threadfence();
#endif
  return value;
}

DEVICE float from_float16(uint16_t half) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(half));
  return value;
}

DEVICE uint16_t to_float16(float value) {
  uint16_t half;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(value));
  return half;
}

#endif
