// Each allocation on the way from transcripts to numerators fails in turn. The sanitizers find any
// leak. tests/python/test_units.py checks the graphs themselves.
#include "base/macros.h"
#include "chainlat/units.h"
#include "fst/fst.h"
#include "support/check.h"
#include "support/files.h"

static const char *const transcripts[] = {"an and", "do an", "no an do"};
static chl_units_config config;

static chl_status use_units(chl_units **units, chl_fst *numerator) {
  CHL_TRY(chl_units_from_transcripts(units, transcripts, CHL_COUNT(transcripts), &config));
  CHL_TRY(chl_units_save("units", *units));
  chl_units_free(*units);
  CHL_TRY(chl_units_load(units, "units"));
  int32_t frames, unknown;
  CHL_TRY(chl_units_numerator(numerator, &frames, &unknown, *units, "and an"));
  assert_in_range(frames, 4, 6);
  assert_int_equal(unknown, 0);
  return CHL_OK;
}

static chl_status prepare_and_compile(void) {
  chl_units *units = NULL;
  chl_fst numerator = {0};
  const chl_status status = use_units(&units, &numerator);
  chl_units_free(units);
  chl_fst_clear(&numerator);
  return status;
}

static void any_allocation_may_fail_in_training(void **state) {
  (void)state;
  put_text("lexicon", "an 1 a n\nand 0.5 a n d\nand 1 a d\ndo 1 d o\n");
  config = (chl_units_config){.size = sizeof config, .lexicon = "lexicon"};
  fail_each_allocation(prepare_and_compile);
  config = (chl_units_config){.size = sizeof config, .topology = CHL_TOPOLOGY_MONOPHONE};
  fail_each_allocation(prepare_and_compile);
  config.topology = CHL_TOPOLOGY_CTC;
  fail_each_allocation(prepare_and_compile);
}

static chl_status read_tokens(void) {
  chl_units *units;
  CHL_TRY(chl_units_from_tokens_file(&units, "tokens", NULL, 0));
  const chl_status status = chl_units_set_lexicon(units, "spellings", 0);
  assert_string_equal(chl_units_name(units, 2), "|");
  assert_null(chl_units_name(units, 3));
  chl_units_free(units);
  return status;
}

static void any_allocation_may_fail_in_reading_tokens(void **state) {
  (void)state;
  put_text("spellings", "aa a a |\n");
  put_text("tokens", "<pad> 0\na 1\n| 2\n");
  fail_each_allocation(read_tokens);
  put_text("tokens", "{\"<pad>\": 0, \"a\": 1, \"\\u007c\": 2}");
  fail_each_allocation(read_tokens);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(any_allocation_may_fail_in_training),
      cmocka_unit_test(any_allocation_may_fail_in_reading_tokens),
  };
  return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
