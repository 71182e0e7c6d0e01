// Ukkonen's method of diagonals.
//
// D(i, j) is the edit distance between i reference words and j of the hypothesis. It never falls
// along a diagonal k = i - j, so it is enough to know R(e, k), the furthest i there with D <= e:
//   R(e, k) = max(R(e - 1, k + 1),       insert a word,
//                 R(e - 1, k - 1) + 1,   delete one,
//                 R(e - 1, k) + 1),      substitute one,
// and then onwards for as long as the words agree. The distance is the first e at which the last
// cell's diagonal reaches it. Both sequences are taken to go on with words that agree with none, so
// the edges of the table need no care.
//
// Kaldi fills the whole table, and settles each cell's ties in the order above. Followed back from
// a furthest cell, its choices pass along the words that agree and then take the first move that
// attains the maximum. So the same order here divides the errors among the kinds as Kaldi does.
#include "lat/edit_distance.h"

#include "base/macros.h"

enum { MAX_WORDS = INT32_MAX / 2, UNREACHED = -2 };

// The furthest cell of a diagonal. The other counts of its alignment follow from these, e and k.
typedef struct {
  int32_t reach, insertions;
} front;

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

static int32_t pass_equal_words(chl_span reference, chl_span hypothesis, int32_t i, int32_t k) {
  const int32_t end = CHL_MIN((int32_t)reference.size, (int32_t)hypothesis.size + k);
  while (i < end && reference.data[i] == hypothesis.data[i - k]) i++;
  return i;
}

// Takes diagonals `first` to `last` from e - 1 errors to e.
static void add_error(front *fronts, int32_t first, int32_t last, chl_span reference,
                      chl_span hypothesis) {
  front below = fronts[first - 1];
  for (int32_t k = first; k <= last; k++) {
    const front deleted = {below.reach + 1, below.insertions};
    const front substituted = {fronts[k].reach + 1, fronts[k].insertions};
    front best = {fronts[k + 1].reach, fronts[k + 1].insertions + 1};
    if (deleted.reach > best.reach) best = deleted;
    if (substituted.reach > best.reach) best = substituted;
    below = fronts[k];
    fronts[k] = (front){pass_equal_words(reference, hypothesis, best.reach, k), best.insertions};
  }
}

chl_status chl_count_word_errors(chl_word_errors *out, chl_span reference, chl_span hypothesis) {
  if (reference.size + hypothesis.size >= MAX_WORDS) {
    return chl_fail(CHL_LIMIT, "the transcripts have too many words to compare");
  }
  const size_t num_diagonals = reference.size + hypothesis.size + 3;  // With one spare each side.
  front *storage = chl_alloc(num_diagonals, sizeof *storage);
  if (storage == NULL) return CHL_NOMEM;
  for (size_t i = 0; i < num_diagonals; i++) storage[i] = (front){UNREACHED, 0};
  front *fronts = storage + hypothesis.size + 1;

  const int32_t length = (int32_t)reference.size, goal = length - (int32_t)hypothesis.size;
  const int32_t most_errors = (int32_t)CHL_MAX(reference.size, hypothesis.size);
  int32_t errors = 0;
  fronts[0].reach = pass_equal_words(reference, hypothesis, 0, 0);
  while (fronts[goal].reach < length) {
    errors++;
    // Each step from one diagonal to the next is an error, so those further off are of no use.
    const int32_t spare = most_errors - errors;
    add_error(fronts, CHL_MAX(-errors, goal - spare), CHL_MIN(errors, goal + spare), reference,
              hypothesis);
  }
  const int32_t insertions = fronts[goal].insertions, deletions = insertions + goal;
  *out = (chl_word_errors){insertions, deletions, errors - insertions - deletions, length};
  chl_free(storage);
  return CHL_OK;
}

void chl_wer_add(chl_wer *wer, const chl_word_errors *sentence) {
  chl_add_word_errors(&wer->errors, sentence);
  wer->sentences++;
  wer->wrong_sentences += chl_total_errors(sentence) > 0;
}
