// The ARPA reader and the n-gram store.
#include <math.h>
#include <stdio.h>

#include "base/macros.h"
#include "lm/image.h"
#include "support/check.h"
#include "support/files.h"
#include "support/models.h"

// The cost of </s>, or 0 if the model has none.
static float final_cost(const chl_lm *lm, int32_t state) {
  return lm->sentence_end == CHL_NO_WORD ? 0 : chl_lm_score(lm, state, lm->sentence_end).cost;
}

#define HEAD "\\data\\\nngram 1=4\nngram 2=2\n\n"
#define UNIGRAMS "\\1-grams:\n-1\t</s>\n-99\t<s>\t-0.5\n-0.7\tb\t-0.25\n-0.3\ta\n\n"
#define BIGRAMS "\\2-grams:\n-0.1\t<s> a\n-0.2\tb a\n\n"
#define END "\\end\\\n"

static const char clean[] = HEAD UNIGRAMS BIGRAMS END;
static char warnings[2000];

static void keep_warning(void *context, int32_t level, const char *message) {
  (void)context, (void)level;
  const size_t used = strlen(warnings);
  snprintf(warnings + used, sizeof warnings - used, "%s\n", message);
}

// Of a sentence of one-letter words, in base 10.
static double logarithm_of(const chl_lm *lm, const char *letters) {
  chl_lm_arc step = {0, lm->start};
  double cost = 0;
  for (; *letters != '\0'; letters++, cost += step.cost) {
    step = chl_lm_score(lm, step.next, chl_lm_find_word(lm, letters, 1));
  }
  return -(cost + final_cost(lm, step.next)) / M_LN10;
}

static void check_reading(const char *text, const char *sentence, double logarithm,
                          const char *warning) {
  chl_lm lm = {0};
  warnings[0] = '\0';
  assert_ok(lm_from_text(&lm, text));
  if (isinf(logarithm)) {
    assert_true(logarithm_of(&lm, sentence) == logarithm);
  } else {
    assert_near(logarithm_of(&lm, sentence), logarithm, 1e-5);
  }
  assert_string_equal(warnings, warning);
  chl_lm_clear(&lm);
}

static void scores_follow_the_definition_of_backoff(UNUSED_STATE) {
  static const char *const names[] = {"aaaa", "aaaaa", "a\1\xc3\xa9-twelve!", "a",
                                      "over-twelve-bytes"};
  chl_random random = chl_random_stream(1, 0);
  for (int trial = 0; trial < 120; trial++) {
    chl_lm lm = {0};
    const int32_t count = 2 + trial % 4;
    listed_model model = random_model(&lm, &random, names, count, 1 + trial % 5);
    for (int sentence = 0; sentence < 20; sentence++) {
      int32_t words[12] = {LISTED_BEGIN}, history = lm.start;
      for (int32_t i = 1; i < 11; i++) {
        const int32_t pick = (int32_t)chl_random_below(&random, (uint64_t)count);
        words[i] = LISTED_END;
        assert_near(final_cost(&lm, history), listed_cost(&model, words, i + 1), 1e-5);
        words[i] = LISTED_FIRST_WORD + pick;
        const chl_lm_arc step =
            chl_lm_score(&lm, history, chl_lm_find_word(&lm, names[pick], strlen(names[pick])));
        assert_near(step.cost, listed_cost(&model, words, i + 1), 1e-5);
        history = step.next;
      }
    }
    chl_vec_clear(&model.ngrams);
    chl_lm_clear(&lm);
  }
}

static void the_layout_of_the_text_makes_no_difference(UNUSED_STATE) {
  static const char *const texts[] = {
      clean,
      "Made by a tool\nngram 1=9\n\n" HEAD UNIGRAMS BIGRAMS END "and a footer",
      "\xef\xbb\xbf" HEAD UNIGRAMS BIGRAMS "\\end\\",
      "\r\n\\data\\\r\nngram  1=    4\r\nngram 2 = 2\r\n\\1-grams:\r\n-1 </s>\r\n-99 <s> -0.5\r\n"
      " -0.7  b  -2.5e-1 \r\n-0.3 a 0\r\n\\2-grams:\r\n-0.2 b a\r\n-0.1 <s>\ta\r\n\\end\\\r\n",
      HEAD "ngram 3=0\n" UNIGRAMS BIGRAMS "\\3-grams:\n" END,
      HEAD "ngram 3=0\n" UNIGRAMS BIGRAMS END,
  };
  for (size_t i = 0; i < CHL_COUNT(texts); i++) {
    check_reading(texts[i], "abab", -0.1 - 0.7 - 0.2 - 0.7 - 0.25 - 1, "");
  }
  check_reading("\\data\\\nngram 1=4\n" UNIGRAMS END, "ba", -0.7 - 0.3 - 1, "");
  check_reading("\\data\\\nngram 1=1\n\\1-grams:\n-0.5 a\n" END, "aa", -1, "");
}

static void oddities_get_one_warning(UNUSED_STATE) {
  check_reading(HEAD UNIGRAMS "\\2-grams:\n-0.1 <s> a\n" END, "a", -1.1,
                "memory: the header announces 2 2-grams, but there are 1\n");
  check_reading(HEAD UNIGRAMS "\\2-grams:\n-3 a <s>\n-3 </s> a\n" END, "a", -1.8,
                "memory: dropped 2 n-grams with <s> or </s> in the middle\n");
  check_reading(HEAD UNIGRAMS "\\2-grams:\n-3 a c\n-3 c a\n" END, "a", -1.8,
                "memory: dropped 2 n-grams with a word that has no unigram\n");
  check_reading(HEAD UNIGRAMS "\\2-grams:\n-2 <s> a\n-3 <s> a\n" END, "a", -3,
                "memory: dropped 1 repeats of n-grams; the first of each counts\n");
  check_reading(HEAD "ngram 3=1\n" UNIGRAMS BIGRAMS "\\3-grams:\n-0.05 b b a\n" END, "bba",
                -0.5 - 0.7 - 0.25 - 0.7 - 0.05 - 1,
                "memory: supplied 1 missing prefixes of n-grams\n");
  static const char odd[] = HEAD UNIGRAMS "\\2-grams:\n0.5 <s> a\n-inf <s> b\n" END;
  static const char warning[] =
      "memory: 2 log-probabilities are above 0 or are -inf; they are used as given\n";
  check_reading(odd, "a", -0.5, warning);
  check_reading(odd, "b", -INFINITY, warning);
}

static void bad_files_are_refused_by_cause(UNUSED_STATE) {
  static const char *const cases[][2] = {
      {"", "found no \\data\\"},
      {"\\data\\\rngram 1=1\r", "end lines with LF or CRLF"},
      {HEAD UNIGRAMS BIGRAMS, "cut short"},
      {HEAD UNIGRAMS "\\2-grams:\n-0.1 <s>", "line 12: the file is cut short"},
      {HEAD UNIGRAMS "\\2-grams:\nnan a a\n" END, "line 12: expected a log-probability"},
      {HEAD UNIGRAMS "\\2-grams:\n-1 a a a\n" END, "expected a back-off weight"},
      {HEAD UNIGRAMS "\\3-grams:\n" END, "announces no 3-grams"},
      {HEAD UNIGRAMS UNIGRAMS END, "a higher order"},
      {HEAD BIGRAMS END, "no unigrams"},
      {"\\data\\\nngram 999=1\n", "over the limit"},
      {"iARPA\n" HEAD UNIGRAMS BIGRAMS END, "compile-lm --text=yes"},
      {"mmap lm http://kheafield.com/code format version 5\n", "KenLM's binary"},
      {"Trie Language Model\3", "pocketsphinx_lm_convert"},
  };
  for (size_t i = 0; i < CHL_COUNT(cases); i++) {
    chl_lm lm = {0};
    assert_true(chl_failed(lm_from_text(&lm, cases[i][0])));
    if (strstr(chl_error_message(), cases[i][1]) == NULL) fail_msg("%s", chl_error_message());
    assert_null(lm.image);
  }
}

static void a_compiled_model_is_mapped_and_outlives_its_file(UNUSED_STATE) {
  chl_lm lm = {0}, mapped = {0}, piped = {0};
  assert_ok(lm_from_text(&lm, clean));
  assert_ok(chl_lm_write(&lm, "lm", 0));
  assert_ok(chl_lm_read(&mapped, "lm", 0));
  assert_ok(chl_lm_read(&piped, "cat lm |", CHL_ALLOW_COMMANDS));
  assert_true(mapped.is_mapped && !piped.is_mapped);
  assert_ok(lm_from_text(&lm, "\\data\\\nngram 1=1\n\\1-grams:\n-0.5 a\n" END));
  assert_ok(chl_lm_write(&lm, "lm", 0));
  assert_near(logarithm_of(&mapped, "ba"), -2.4, 1e-5);
  assert_near(logarithm_of(&piped, "ba"), -2.4, 1e-5);
  chl_lm_clear(&lm);
  chl_lm_clear(&mapped);
  chl_lm_clear(&piped);
}

static void any_damage_to_a_compiled_model_is_found(UNUSED_STATE) {
  chl_lm lm = {0}, copy = {0};
  assert_ok(lm_from_text(&lm, clean));
  uint8_t *bytes = lm.image;
  chl_input in;
  for (size_t i = 0; i < 8 * lm.image_size; i++) {
    bytes[i / 8] ^= 1U << i % 8;
    chl_input_open_memory(&in, bytes, lm.image_size);
    assert_int_equal(chl_lm_read_input(&copy, &in), CHL_FORMAT);
    bytes[i / 8] ^= 1U << i % 8;
  }
  put_bytes("short", bytes, lm.image_size - 1);
  assert_fails(chl_lm_read(&copy, "short", 0), CHL_FORMAT, "short: the compiled LM has");
  ((chl_lm_header *)lm.image)->version = 2;
  put_bytes("newer", bytes, lm.image_size);
  assert_fails(chl_lm_read(&copy, "newer", 0), CHL_FORMAT, "has version 2");
  ((chl_lm_arc *)lm.arcs)[lm.num_arcs - 1].next = lm.num_states;
  chl_lm_seal(&lm);
  put_bytes("astray", bytes, lm.image_size);
  assert_fails(chl_lm_read(&copy, "astray", 0), CHL_FORMAT, "its n-grams");
  chl_lm_clear(&lm);
}

static chl_status compile_with_a_missing_prefix(void) {
  chl_lm lm = {0};
  const chl_status status =
      lm_from_text(&lm, HEAD "ngram 3=1\n" UNIGRAMS BIGRAMS "\\3-grams:\n-1 b b a\n" END);
  chl_lm_clear(&lm);
  return status;
}

static void compiling_survives_failed_allocations(UNUSED_STATE) {
  fail_each_allocation(compile_with_a_missing_prefix);
}

int main(void) {
  chl_set_log_handler(keep_warning, NULL, CHL_LOG_WARNING);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(scores_follow_the_definition_of_backoff),
      cmocka_unit_test(the_layout_of_the_text_makes_no_difference),
      cmocka_unit_test(oddities_get_one_warning),
      cmocka_unit_test(bad_files_are_refused_by_cause),
      cmocka_unit_test(a_compiled_model_is_mapped_and_outlives_its_file),
      cmocka_unit_test(any_damage_to_a_compiled_model_is_found),
      cmocka_unit_test(compiling_survives_failed_allocations),
  };
  return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
