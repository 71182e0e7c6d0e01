// Arithmetic on logarithms.
#ifndef CHL_BASE_LOG_MATH_H
#define CHL_BASE_LOG_MATH_H

#include <float.h>
#include <math.h>

// log(exp(a) + exp(b)). A term too small to change the sum costs no exp or log.
static inline double chl_log_add(double a, double b) {
  const double high = a > b ? a : b, low = a > b ? b : a;
  if (low == -INFINITY || low - high < log(DBL_EPSILON)) return high;
  return high + log1p(exp(low - high));
}

#endif
