// Marks the inline functions that host code and kernels share.
#ifndef CHL_LOSS_PORTABLE_H
#define CHL_LOSS_PORTABLE_H

#ifdef __CUDACC__
#define CHL_PORTABLE static inline __device__
#else
#define CHL_PORTABLE static inline
#endif

#endif
