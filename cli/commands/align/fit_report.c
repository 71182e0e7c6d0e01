#include "commands/align/fit_report.h"

#include <stdlib.h>

#include "align/formats.h"

typedef struct cli_fit_row {
  double misfit;
  size_t begin, end;  // In `lines`.
} row;

chl_status cli_fit_report_add(cli_fit_report *report, const char *key,
                              const chl_alignment *alignment) {
  const size_t begin = report->lines.buffer.size;
  if (alignment != NULL) {
    CHL_TRY(chl_write_fit(&report->lines, &(chl_aligned_recording){alignment, key, {0}}));
  } else {
    chl_output_printf(&report->lines, "%s inf - - - - -\n", key);
  }
  CHL_TRY(report->lines.status);
  const double misfit = alignment != NULL ? alignment->misfit : INFINITY;
  return chl_vec_push(&report->rows, (row){misfit, begin, report->lines.buffer.size});
}

static int worst_first(const void *left, const void *right) {
  const row *a = left, *b = right;
  if (a->misfit != b->misfit) return a->misfit > b->misfit ? -1 : 1;
  return (a->begin > b->begin) - (a->begin < b->begin);
}

chl_status cli_fit_report_write(chl_output *out, cli_fit_report *report) {
  if (report->rows.size > 0) qsort(report->rows.data, report->rows.size, sizeof(row), worst_first);
  chl_output_text(out, "#key misfit confidence words missing extra-seconds worst-word\n");
  for (size_t i = 0; i < report->rows.size; i++) {
    const row *line = &report->rows.data[i];
    chl_output_write(out, report->lines.buffer.data + line->begin, line->end - line->begin);
  }
  return chl_output_commit(out);
}

void cli_fit_report_clear(cli_fit_report *report) {
  chl_vec_clear(&report->lines.buffer);
  chl_vec_clear(&report->rows);
}
