// A table of recordings, ranked by how badly their transcripts fit.
#ifndef CLI_FIT_REPORT_H
#define CLI_FIT_REPORT_H

#include "align/alignment.h"
#include "io/output.h"

// A zeroed one is empty.
typedef struct {
  chl_output lines;
  CHL_VEC(struct cli_fit_row) rows;
} cli_fit_report;

// `alignment` is NULL for a recording that failed.
CHL_MUST_USE chl_status cli_fit_report_add(cli_fit_report *report, const char *key,
                                           const chl_alignment *alignment);
CHL_MUST_USE chl_status cli_fit_report_write(chl_output *out, cli_fit_report *report);
void cli_fit_report_clear(cli_fit_report *report);

#endif
