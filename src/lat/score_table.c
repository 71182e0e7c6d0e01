#include "lat/score_table.h"

// Rounding to float first settles halves as Kaldi does.
static float rate_of(const chl_wer *wer) { return (float)chl_error_rate(&wer->errors); }

void chl_write_wer(chl_output *out, const chl_wer *wer, int64_t num_absent) {
  const chl_word_errors *errors = &wer->errors;
  chl_output_printf(out, "%%WER %.2f [ %lld / %lld, %lld ins, %lld del, %lld sub ]%s\n",
                    rate_of(wer), (long long)chl_total_errors(errors), (long long)errors->words,
                    (long long)errors->insertions, (long long)errors->deletions,
                    (long long)errors->substitutions, num_absent > 0 ? " [PARTIAL]" : "");
  const double wrong =
      wer->sentences == 0 ? NAN : 100.0 * (double)wer->wrong_sentences / (double)wer->sentences;
  chl_output_printf(out, "%%SER %.2f [ %lld / %lld ]\n", (float)wrong,
                    (long long)wer->wrong_sentences, (long long)wer->sentences);
  chl_output_printf(out, "Scored %lld sentences, %lld not present in hyp.\n",
                    (long long)wer->sentences, (long long)num_absent);
}

// Right-aligns what was written since `begin` in a column.
static void pad_column(chl_output *out, size_t begin, size_t width) {
  const size_t length = out->buffer.size - begin, padding = length < width ? width - length : 1;
  if (chl_output_extend(out, padding) == NULL) return;
  memmove(out->buffer.data + begin + padding, out->buffer.data + begin, length);
  memset(out->buffer.data + begin, ' ', padding);
}

void chl_write_score_table(chl_output *out, const chl_score_plan *plan, size_t num_weights,
                           const chl_wer *totals, int64_t num_absent) {
  enum { COLUMN_WIDTH = 18 };
  const chl_score_setting *settings = plan->settings.data;
  const size_t count = plan->settings.size;
  size_t best = 0;
  for (size_t i = 1; i < count; i++) {
    if (chl_total_errors(&totals[i].errors) < chl_total_errors(&totals[best].errors)) best = i;
  }
  chl_output_text(out, "LM weight");
  for (size_t i = 0; i < count; i += num_weights) {
    const size_t begin = out->buffer.size;
    chl_output_printf(out, "penalty %g", settings[i].penalty);
    pad_column(out, begin, COLUMN_WIDTH);
  }
  for (size_t row = 0; row < num_weights; row++) {
    chl_output_printf(out, "\n%9g", settings[row].lm_weight);
    for (size_t i = row; i < count; i += num_weights) {
      const size_t begin = out->buffer.size;
      chl_output_printf(out, "%s%.2f (%lld)", i == best ? "* " : "", rate_of(&totals[i]),
                        (long long)chl_total_errors(&totals[i].errors));
      pad_column(out, begin, COLUMN_WIDTH);
    }
  }
  chl_output_printf(out, "\n\n* Best: LM weight %g, penalty %g\n", settings[best].lm_weight,
                    settings[best].penalty);
  chl_write_wer(out, &totals[best], num_absent);
}
