// Non-negative float64 numbers with an exponent of their own, so that they cannot underflow. They
// give the same sums as logarithms would, without a call of exp and log for each term.
#ifndef CHL_LOSS_WIDE_H
#define CHL_LOSS_WIDE_H

#include <math.h>

// The number is value * 2^(96 * level), and the level is a whole number.
typedef struct {
  double value, level;
} chl_wide;

#define CHL_WIDE_STEP (96 * 0.693147180559945309417)  // The logarithm of one level.
#define CHL_WIDE_ZERO ((chl_wide){0, -1e300})

// The value is within 2^-48 and 2^48.
static inline chl_wide chl_wide_exp(double logarithm) {
  if (logarithm == -INFINITY) return CHL_WIDE_ZERO;
  const double level = rint(logarithm / CHL_WIDE_STEP);
  // A logarithm of 1e15 has no digits left for the value.
  return (chl_wide){fabs(level) < 1e13 ? exp(logarithm - level * CHL_WIDE_STEP) : 1, level};
}

static inline double chl_wide_log(chl_wide a) { return log(a.value) + a.level * CHL_WIDE_STEP; }

static inline chl_wide chl_wide_times(chl_wide a, chl_wide b) {
  return (chl_wide){a.value * b.value, a.level + b.level};
}

// A term may be the product of a positive float and three results of chl_wide_exp. One that is
// eight levels below another is then too small to change their sum.
static inline void chl_wide_add(chl_wide *sum, chl_wide term) {
  static const double factors[] = {1,        0x1p-96,  0x1p-192, 0x1p-288, 0x1p-384,
                                   0x1p-480, 0x1p-576, 0x1p-672, 0};
  const double gap = fabs(sum->level - term.level), factor = factors[gap < 8 ? (int)gap : 8];
  if (term.level <= sum->level) {
    sum->value += factor * term.value;
  } else {
    *sum = (chl_wide){term.value + factor * sum->value, term.level};
  }
}

#endif
