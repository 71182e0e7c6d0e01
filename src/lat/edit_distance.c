// The method of diagonals: Ukkonen, "Algorithms for approximate string matching" (1985).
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
//
// Listing the edits means following R back from the last cell. Only every so many rows of R are
// kept, as checkpoints. n rows below (e, k), the trace is within n diagonals of k, so just that
// triangle is worked out again from a checkpoint.
#include "lat/edit_distance.h"

#include "base/interrupt.h"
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

typedef struct {
  chl_span reference, hypothesis;
  front *storage;
  front *fronts;   // By diagonal, which may be negative.
  int32_t goal;    // The diagonal of the last cell.
  int32_t errors;  // The e that `fronts` are for.
} diagonals;

static chl_status begin_diagonals(diagonals *d, chl_span reference, chl_span hypothesis) {
  if (reference.size + hypothesis.size >= MAX_WORDS) {
    return chl_fail(CHL_LIMIT, "the transcripts have too many words to compare");
  }
  const size_t count = reference.size + hypothesis.size + 3;  // With one spare each side.
  front *storage = chl_alloc(count, sizeof *storage);
  if (storage == NULL) return CHL_NOMEM;
  for (size_t i = 0; i < count; i++) storage[i] = (front){UNREACHED, 0};
  const int32_t goal = (int32_t)reference.size - (int32_t)hypothesis.size;
  *d = (diagonals){reference, hypothesis, storage, storage + hypothesis.size + 1, goal, 0};
  d->fronts[0].reach = pass_equal_words(reference, hypothesis, 0, 0);
  return CHL_OK;
}

static bool is_finished(const diagonals *d) {
  return d->fronts[d->goal].reach >= (int32_t)d->reference.size;
}

typedef struct {
  int32_t first, last;
} band;

// The diagonals that the errors so far can reach, and from which `spare` more can reach `target`.
// Each step from one diagonal to the next is an error.
static band band_around(const diagonals *d, int32_t target, int32_t spare) {
  return (band){CHL_MAX(-d->errors, target - spare), CHL_MIN(d->errors, target + spare)};
}

// No two sequences are further apart than the longer is long.
static band useful_band(const diagonals *d) {
  const int32_t most_errors = (int32_t)CHL_MAX(d->reference.size, d->hypothesis.size);
  return band_around(d, d->goal, most_errors - d->errors);
}

static chl_status advance(diagonals *d) {
  d->errors++;
  const band useful = useful_band(d);
  add_error(d->fronts, useful.first, useful.last, d->reference, d->hypothesis);
  return d->errors % 256 == 0 ? chl_check_interrupt() : CHL_OK;
}

chl_status chl_count_word_errors(chl_word_errors *out, chl_span reference, chl_span hypothesis) {
  diagonals d;
  CHL_TRY(begin_diagonals(&d, reference, hypothesis));
  chl_status status = CHL_OK;
  while (status == CHL_OK && !is_finished(&d)) status = advance(&d);
  const int32_t insertions = d.fronts[d.goal].insertions, deletions = insertions + d.goal;
  *out = (chl_word_errors){insertions, deletions, d.errors - insertions - deletions,
                           (int64_t)reference.size};
  chl_free(d.storage);
  return status;
}

typedef struct {
  band diagonals;
  size_t begin;  // In `reaches`.
} saved_row;

// Parts of rows of R.
typedef struct {
  CHL_VEC(saved_row) rows;
  chl_ints reaches;
} saved_rows;

static chl_status save_row(saved_rows *saved, const diagonals *d, band kept) {
  CHL_TRY(chl_vec_push(&saved->rows, (saved_row){kept, saved->reaches.size}));
  for (int32_t k = kept.first; k <= kept.last; k++) {
    CHL_TRY(chl_vec_push(&saved->reaches, d->fronts[k].reach));
  }
  return CHL_OK;
}

static int32_t saved_reach(const saved_rows *saved, int32_t row, int32_t k) {
  const saved_row *r = &saved->rows.data[row];
  if (k < r->diagonals.first || k > r->diagonals.last) return UNREACHED;
  return saved->reaches.data[r->begin + (size_t)(k - r->diagonals.first)];
}

// The cell R(errors, k) = reach, and the edits after it, last first.
typedef struct {
  int32_t errors, k, reach;
  chl_bytes *edits;
  saved_rows checkpoints, triangle;
} tracer;

// Fills `triangle` with the rows from a checkpoint up to the one before the trace's.
static chl_status fill_triangle(tracer *t, diagonals *d, int32_t checkpoint, int32_t interval) {
  t->triangle.rows.size = t->triangle.reaches.size = 0;
  d->errors = checkpoint * interval;
  const int32_t height = t->errors - d->errors;
  const int32_t lowest = CHL_MAX(t->k - height, -(int32_t)d->hypothesis.size - 1);
  const int32_t highest = CHL_MIN(t->k + height, (int32_t)d->reference.size + 1);
  for (int32_t k = lowest; k <= highest; k++) {
    d->fronts[k].reach = saved_reach(&t->checkpoints, checkpoint, k);
  }
  CHL_TRY(save_row(&t->triangle, d, band_around(d, t->k, height)));
  while (++d->errors < t->errors) {
    const band needed = band_around(d, t->k, t->errors - d->errors);
    add_error(d->fronts, needed.first, needed.last, d->reference, d->hypothesis);
    CHL_TRY(save_row(&t->triangle, d, needed));
  }
  return CHL_OK;
}

static chl_status add_correct_words(tracer *t, int32_t from) {
  for (; t->reach > from; t->reach--) CHL_TRY(chl_vec_push(t->edits, CHL_EDIT_CORRECT));
  return CHL_OK;
}

// Undoes add_error for one cell, given the row of the triangle that lies before it.
static chl_status step_back(tracer *t, int32_t row) {
  const int32_t inserted = saved_reach(&t->triangle, row, t->k + 1);
  const int32_t deleted = saved_reach(&t->triangle, row, t->k - 1) + 1;
  const int32_t substituted = saved_reach(&t->triangle, row, t->k) + 1;
  const int32_t furthest = CHL_MAX(inserted, CHL_MAX(deleted, substituted));
  CHL_TRY(add_correct_words(t, furthest));
  t->errors--;
  if (inserted == furthest) {
    t->k++;
    return chl_vec_push(t->edits, CHL_EDIT_INSERTION);
  }
  t->reach--;
  if (deleted != furthest) return chl_vec_push(t->edits, CHL_EDIT_SUBSTITUTION);
  t->k--;
  return chl_vec_push(t->edits, CHL_EDIT_DELETION);
}

static chl_status trace_edits(tracer *t, diagonals *d, int32_t interval) {
  CHL_TRY(save_row(&t->checkpoints, d, useful_band(d)));
  while (!is_finished(d)) {
    CHL_TRY(advance(d));
    if (d->errors % interval == 0) CHL_TRY(save_row(&t->checkpoints, d, useful_band(d)));
  }
  t->errors = d->errors;
  t->k = d->goal;
  t->reach = (int32_t)d->reference.size;
  while (t->errors > 0) {
    CHL_TRY(fill_triangle(t, d, (t->errors - 1) / interval, interval));
    for (int32_t row = (int32_t)t->triangle.rows.size; row-- > 0;) CHL_TRY(step_back(t, row));
  }
  return add_correct_words(t, 0);
}

chl_status chl_list_edits(chl_bytes *out, chl_span reference, chl_span hypothesis,
                          int32_t interval) {
  out->size = 0;
  diagonals d;
  CHL_TRY(begin_diagonals(&d, reference, hypothesis));
  tracer t = {.edits = out};
  const chl_status status = trace_edits(&t, &d, interval);
  for (size_t i = 0; i < out->size / 2; i++) CHL_SWAP(out->data[i], out->data[out->size - 1 - i]);
  chl_vec_clear(&t.checkpoints.rows);
  chl_vec_clear(&t.checkpoints.reaches);
  chl_vec_clear(&t.triangle.rows);
  chl_vec_clear(&t.triangle.reaches);
  chl_free(d.storage);
  return status;
}

void chl_wer_add(chl_wer *wer, const chl_word_errors *sentence) {
  chl_add_word_errors(&wer->errors, sentence);
  wer->sentences++;
  wer->wrong_sentences += chl_total_errors(sentence) > 0;
}
