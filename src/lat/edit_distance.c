#include "lat/edit_distance.h"

// The best alignment of two prefixes. Its other counts follow from these and the prefixes' lengths.
typedef struct {
  int32_t errors, insertions;
} cell;

double chl_error_rate(const chl_word_errors *errors) {
  const int64_t total = chl_total_errors(errors);
  if (errors->words == 0) return total == 0 ? NAN : INFINITY;
  return 100.0 * (double)total / (double)errors->words;
}

void chl_add_word_errors(chl_word_errors *total, const chl_word_errors *more) {
  total->insertions += more->insertions;
  total->deletions += more->deletions;
  total->substitutions += more->substitutions;
  total->words += more->words;
}

// Extends the hypothesis by `word`. Ties go to an insertion, then to a deletion.
static void advance(cell *row, chl_span reference, int32_t word) {
  cell diagonal = row[0];
  row[0] = (cell){row[0].errors + 1, row[0].insertions + 1};
  for (size_t i = 1; i <= reference.size; i++) {
    const cell deleted = {row[i - 1].errors + 1, row[i - 1].insertions};
    const cell paired = {diagonal.errors + (word != reference.data[i - 1]), diagonal.insertions};
    cell best = {row[i].errors + 1, row[i].insertions + 1};
    if (deleted.errors < best.errors) best = deleted;
    if (paired.errors < best.errors) best = paired;
    diagonal = row[i];
    row[i] = best;
  }
}

chl_status chl_count_word_errors(chl_word_errors *out, chl_span reference, chl_span hypothesis) {
  if (reference.size + hypothesis.size >= INT32_MAX) {
    return chl_fail(CHL_LIMIT, "the transcripts have too many words to compare");
  }
  cell *row = chl_alloc(reference.size + 1, sizeof *row);
  if (row == NULL) return CHL_NOMEM;
  for (size_t i = 0; i <= reference.size; i++) row[i] = (cell){(int32_t)i, 0};
  for (size_t i = 0; i < hypothesis.size; i++) advance(row, reference, hypothesis.data[i]);
  const cell last = row[reference.size];
  chl_free(row);
  out->words = (int64_t)reference.size;
  out->insertions = last.insertions;
  out->deletions = out->insertions + out->words - (int64_t)hypothesis.size;
  out->substitutions = last.errors - out->insertions - out->deletions;
  return CHL_OK;
}

void chl_wer_add(chl_wer *wer, const chl_word_errors *sentence) {
  chl_add_word_errors(&wer->errors, sentence);
  wer->sentences++;
  wer->wrong_sentences += chl_total_errors(sentence) > 0;
}
