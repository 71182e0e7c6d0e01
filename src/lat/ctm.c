#include "lat/ctm.h"

void chl_write_ctm_line(chl_output *out, const char *key, chl_ctm_line line, int digits) {
  chl_output_printf(out, "%s 1 %.*f %.*f %d", key, digits, line.begin, digits, line.duration,
                    line.label);
  if (line.confidence != NULL) chl_output_printf(out, " %.*f", digits, *line.confidence);
  chl_output_char(out, '\n');
}
