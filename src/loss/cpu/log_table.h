// chl_log_add from a table, with no branch and no call, to within 1e-8.
//
// log(exp(a) + exp(b)) = max(a, b) + f(|a - b|), where f(gap) = log(1 + exp(-gap)). The table has
// f's cubic Taylor polynomial at the middle of each short interval.
#ifndef CHL_LOSS_CPU_LOG_TABLE_H
#define CHL_LOSS_CPU_LOG_TABLE_H

#include <math.h>

#include "base/macros.h"

enum {
  CHL_LOG_TABLE_STEPS = 16,                       // Intervals in a gap of one.
  CHL_LOG_TABLE_LAST = 20 * CHL_LOG_TABLE_STEPS,  // It serves all larger gaps, with zeros.
};

typedef struct {
  double cubics[CHL_LOG_TABLE_LAST + 1][4];  // In the fraction of the interval, less a half.
  double last;  // CHL_LOG_TABLE_LAST. Given a constant, GCC would branch on it, unpredictably.
} chl_log_table;

void chl_log_table_init(chl_log_table *out);

// The gap between two minus infinities is NaN, which also goes to the last interval.
static inline double chl_table_log_add(const chl_log_table *table, double a, double b) {
  const double steps = fabs(a - b) * CHL_LOG_TABLE_STEPS;
  const double position = CHL_MIN(steps, table->last);
  const int interval = (int)position;
  const double *c = table->cubics[interval], u = position - interval - 0.5;
  return CHL_MAX(a, b) + ((c[0] + c[1] * u) + (c[2] + c[3] * u) * (u * u));
}

#endif
