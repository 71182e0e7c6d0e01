// Cell (i, j) aligns i reference words with j of the hypothesis. The diagonals i - j from that of
// the first cell to that of the last are always worked out, and `slack` more on each side. A path
// that leaves this band has at least gap + 2 * slack + 2 errors, where the gap is the difference of
// the lengths. So a result below that is exact, down to the way that ties are settled.
#include "lat/edit_distance.h"

#include "base/macros.h"

enum { FIRST_SLACK = 32, FAR = INT32_MAX / 2 };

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

// Extends the hypothesis by `word`, in cells `first` to `last`. Ties go to an insertion, then to a
// deletion.
static void advance(cell *row, size_t first, size_t last, chl_span reference, int32_t word) {
  cell diagonal = row[first == 0 ? 0 : first - 1];
  if (first == 0) {
    row[first++] = (cell){diagonal.errors + 1, diagonal.insertions + 1};
  } else {
    row[first - 1].errors = FAR;
  }
  for (size_t i = first; i <= last; i++) {
    const cell deleted = {row[i - 1].errors + 1, row[i - 1].insertions};
    const cell paired = {diagonal.errors + (word != reference.data[i - 1]), diagonal.insertions};
    cell best = {row[i].errors + 1, row[i].insertions + 1};
    if (deleted.errors < best.errors) best = deleted;
    if (paired.errors < best.errors) best = paired;
    diagonal = row[i];
    row[i] = best;
  }
}

static cell align_in_band(cell *row, chl_span reference, chl_span hypothesis, size_t slack) {
  const size_t shorter = CHL_MIN(reference.size, hypothesis.size);
  const size_t behind = hypothesis.size - shorter + slack, ahead = reference.size - shorter + slack;
  for (size_t i = 0; i <= reference.size; i++) row[i] = (cell){i <= ahead ? (int32_t)i : FAR, 0};
  for (size_t j = 1; j <= hypothesis.size; j++) {
    advance(row, j > behind ? j - behind : 0, CHL_MIN(j + ahead, reference.size), reference,
            hypothesis.data[j - 1]);
  }
  return row[reference.size];
}

// The errors found in a narrow band limit how wide one needs to be.
static cell align(cell *row, chl_span reference, chl_span hypothesis) {
  const size_t gap =
      CHL_MAX(reference.size, hypothesis.size) - CHL_MIN(reference.size, hypothesis.size);
  for (size_t slack = FIRST_SLACK;;) {
    const cell last = align_in_band(row, reference, hypothesis, slack);
    const size_t enough = ((size_t)last.errors - gap) / 2;
    if (slack >= enough) return last;
    slack = CHL_MIN(4 * slack, enough);
  }
}

chl_status chl_count_word_errors(chl_word_errors *out, chl_span reference, chl_span hypothesis) {
  if (reference.size + hypothesis.size >= FAR) {
    return chl_fail(CHL_LIMIT, "the transcripts have too many words to compare");
  }
  cell *row = chl_alloc(reference.size + 1, sizeof *row);
  if (row == NULL) return CHL_NOMEM;
  const cell last = align(row, reference, hypothesis);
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
