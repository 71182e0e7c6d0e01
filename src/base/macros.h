// Small generic helpers. They may evaluate an argument twice.
#ifndef CHL_BASE_MACROS_H
#define CHL_BASE_MACROS_H

#define CHL_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define CHL_MIN(a, b) ((a) < (b) ? (a) : (b))
#define CHL_MAX(a, b) ((a) > (b) ? (a) : (b))
#define CHL_DIVIDE_UP(n, step) (((n) + (step)-1) / (step))
#define CHL_ROUND_UP(n, step) (CHL_DIVIDE_UP(n, step) * (step))

#define CHL_SWAP(a, b)                 \
  do {                                 \
    const __typeof__(a) swapped = (a); \
    (a) = (b);                         \
    (b) = swapped;                     \
  } while (0)

#endif
