// Arithmetic on logarithms.
#ifndef CHL_BASE_LOG_MATH_H
#define CHL_BASE_LOG_MATH_H

#include <math.h>

// log(exp(a) + exp(b)).
static inline double chl_log_add(double a, double b) {
  const double high = a > b ? a : b, low = a > b ? b : a;
  return low == -INFINITY ? high : high + log1p(exp(low - high));
}

#endif
