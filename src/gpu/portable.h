// What host code and kernels share.
#ifndef CHL_GPU_PORTABLE_H
#define CHL_GPU_PORTABLE_H

enum { CHL_WARP = 32 };

// The shared memory of scans.cuh: two sets of 8 bytes for each warp.
enum { CHL_MAX_SCAN_THREADS = 512, CHL_SCAN_BYTES = 2 * 8 * CHL_MAX_SCAN_THREADS / CHL_WARP };

// Marks an inline function that both may call.
#ifdef __CUDACC__
#define CHL_PORTABLE static inline __device__
#else
#define CHL_PORTABLE static inline
#endif

// A product that is rounded before it is added to anything, as all are on the host.
#ifdef __CUDACC__
#define CHL_PRODUCT(a, b) __fmul_rn(a, b)
#else
#define CHL_PRODUCT(a, b) ((a) * (b))
#endif

// Only a processor gains by this. A GPU runs other threads while one waits.
#ifdef __CUDACC__
#define CHL_PREFETCH(address) ((void)0)
#else
#define CHL_PREFETCH(address) __builtin_prefetch(address)
#endif

#endif
