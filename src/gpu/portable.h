// What host code and kernels share.
#ifndef CHL_GPU_PORTABLE_H
#define CHL_GPU_PORTABLE_H

enum { CHL_WARP = 32 };

// Marks an inline function that both may call.
#ifdef __CUDACC__
#define CHL_PORTABLE static inline __device__
#else
#define CHL_PORTABLE static inline
#endif

#endif
