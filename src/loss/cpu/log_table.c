#include "loss/cpu/log_table.h"

void chl_log_table_init(chl_log_table *out) {
  const double step = 1.0 / CHL_LOG_TABLE_STEPS;
  *out = (chl_log_table){.last = CHL_LOG_TABLE_LAST};
  for (int interval = 0; interval < CHL_LOG_TABLE_LAST; interval++) {
    // f' is -s, and s' is -s * (1 - s).
    const double gap = (interval + 0.5) * step, s = 1 / (1 + exp(gap));
    double *c = out->cubics[interval];
    c[0] = log1p(exp(-gap));
    c[1] = -s * step;
    c[2] = s * (1 - s) * step * step / 2;
    c[3] = -s * (1 - s) * (1 - 2 * s) * step * step * step / 6;
  }
}
