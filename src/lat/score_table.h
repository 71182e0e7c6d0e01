// Error rates as text. `num_absent` counts the references that had no hypothesis.
#ifndef CHL_LAT_SCORE_TABLE_H
#define CHL_LAT_SCORE_TABLE_H

#include "io/output.h"
#include "lat/score.h"

// The three lines of Kaldi's compute-wer, from "%WER 11.00 [ 85 / 773, 7 ins, 21 del, 57 sub ]".
void chl_write_wer(chl_output *out, const chl_wer *wer, int64_t num_absent);

// A row for each LM weight and a column for each penalty, then the best in full. The plan's
// settings run through `num_weights` weights for each penalty, and `totals` match them. Of equals,
// the first is the best.
void chl_write_score_table(chl_output *out, const chl_score_plan *plan, size_t num_weights,
                           const chl_wer *totals, int64_t num_absent);

#endif
