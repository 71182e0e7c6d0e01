// Listing edits, against the whole table of distances.
#include "base/macros.h"
#include "base/random.h"
#include "lat/edit_distance.h"
#include "support/check.h"

enum { MAX_LENGTH = 40, NUM_CASES = 3000 };

static size_t draw_words(int32_t *words, chl_random *random, uint64_t vocabulary) {
  const size_t length = chl_random_below(random, MAX_LENGTH + 1);
  for (size_t i = 0; i < length; i++) words[i] = (int32_t)chl_random_below(random, vocabulary);
  return length;
}

static int64_t plain_distance(chl_span a, chl_span b) {
  int64_t table[MAX_LENGTH + 1][MAX_LENGTH + 1];
  for (size_t i = 0; i <= a.size; i++) {
    for (size_t j = 0; j <= b.size; j++) {
      table[i][j] = (int64_t)(i + j);
      if (i == 0 || j == 0) continue;
      const int64_t gap = 1 + CHL_MIN(table[i - 1][j], table[i][j - 1]);
      table[i][j] = CHL_MIN(gap, table[i - 1][j - 1] + (a.data[i - 1] != b.data[j - 1]));
    }
  }
  return table[a.size][b.size];
}

static void check_edits(const chl_bytes *edits, chl_span reference, chl_span hypothesis) {
  int64_t counts[4] = {0};
  size_t i = 0, j = 0;
  for (size_t step = 0; step < edits->size; step++) {
    const uint8_t edit = edits->data[step];
    counts[edit]++;
    i += edit != CHL_EDIT_INSERTION;
    j += edit != CHL_EDIT_DELETION;
    assert_true(i <= reference.size && j <= hypothesis.size);
    if (edit == CHL_EDIT_INSERTION || edit == CHL_EDIT_DELETION) continue;
    assert_int_equal(reference.data[i - 1] == hypothesis.data[j - 1], edit == CHL_EDIT_CORRECT);
  }
  assert_true(i == reference.size && j == hypothesis.size);
  chl_word_errors errors;
  assert_ok(chl_count_word_errors(&errors, reference, hypothesis));
  assert_int_equal(chl_total_errors(&errors), plain_distance(reference, hypothesis));
  assert_int_equal(counts[CHL_EDIT_SUBSTITUTION], errors.substitutions);
  assert_int_equal(counts[CHL_EDIT_DELETION], errors.deletions);
  assert_int_equal(counts[CHL_EDIT_INSERTION], errors.insertions);
}

static void edits_are_those_counted_at_any_interval(UNUSED_STATE) {
  chl_random random = {1};
  chl_bytes edits = {0};
  for (int n = 0; n < NUM_CASES; n++) {
    int32_t a[MAX_LENGTH], b[MAX_LENGTH];
    const uint64_t vocabulary = 1 + chl_random_below(&random, 12);
    const chl_span reference = {a, draw_words(a, &random, vocabulary)};
    const chl_span hypothesis = {b, draw_words(b, &random, vocabulary)};
    assert_ok(chl_list_edits(&edits, reference, hypothesis, 1 + n % MAX_LENGTH));
    check_edits(&edits, reference, hypothesis);
  }
  chl_vec_clear(&edits);
}

static void every_failed_allocation_is_reported(UNUSED_STATE) {
  const chl_span reference = {(const int32_t[]){1, 2, 3, 4, 5}, 5};
  const chl_span hypothesis = {(const int32_t[]){6, 1, 7, 4}, 4};
  for (long n = 1, unused = 0; unused == 0; n++) {
    chl_bytes edits = {0};
    chl_alloc_fail_at(n);
    const chl_status status = chl_list_edits(&edits, reference, hypothesis, 2);
    unused = chl_alloc_fail_at(0);
    assert_int_equal(status, unused > 0 ? CHL_OK : CHL_NOMEM);
    chl_vec_clear(&edits);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(edits_are_those_counted_at_any_interval),
                                     cmocka_unit_test(every_failed_allocation_is_reported)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
