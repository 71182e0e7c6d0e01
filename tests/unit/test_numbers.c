// Numbers as text, against the C library, and the option tables that are built on them.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/macros.h"
#include "base/number.h"
#include "base/random.h"
#include "io/matrix.h"
#include "support/check.h"
#include "support/files.h"
#include "support/option_table.h"
#include "support/tables.h"

#define TEXT(text) text, strlen(text)

static void integers_are_whole_and_in_range(UNUSED_STATE) {
  static const char *const bad[] = {"", "-", "+", "1.0", " 1", "1 ", "0x1", "1,000", "2147483648"};
  int32_t narrow;
  for (size_t i = 0; i < CHL_COUNT(bad); i++) assert_false(chl_parse_int32(&narrow, TEXT(bad[i])));
  assert_true(chl_parse_int32(&narrow, TEXT("-2147483648")) && narrow == INT32_MIN);
  assert_true(chl_parse_int32(&narrow, TEXT("+007")) && narrow == 7);
  int64_t wide;
  char text[CHL_NUMBER_SIZE];
  assert_false(chl_parse_int64(&wide, TEXT("9223372036854775808")));
  assert_true(chl_parse_int64(&wide, text, chl_format_int(text, INT64_MIN)) && wide == INT64_MIN);
  assert_string_equal(text, "-9223372036854775808");
}

static void check_real(double value, int digits) {
  char ours[CHL_NUMBER_SIZE], theirs[CHL_NUMBER_SIZE];
  const size_t length = chl_format_real(ours, value, digits);
  assert_int_equal(length, snprintf(theirs, sizeof theirs, "%.*g", digits, value));
  assert_string_equal(ours, theirs);
  float narrow;
  double wide;
  assert_true(chl_parse_float(&narrow, ours, length) && narrow == strtof(ours, NULL));
  assert_true(chl_parse_double(&wide, ours, length) && wide == strtod(ours, NULL));
}

static void reals_are_those_of_the_c_library(UNUSED_STATE) {
  static const double edges[] = {0,         -0.0,     0.5,      2.5,      1e-4,     9.9999999e-5,
                                 0.0999999, 999999.5, 9.999995, 16777217, INFINITY, 1e-320};
  chl_random random = {1};
  for (int digits = 1; digits <= 17; digits++) {
    for (size_t i = 0; i < CHL_COUNT(edges); i++) check_real(edges[i], digits);
    for (int i = 0; i < 5000; i++) {
      const double value = chl_random_normal(&random) * pow(10, i % 17 - 6);
      check_real(i % 3 == 0 ? round(value * 64) / 64 : value, digits);  // Ties too.
    }
  }
  static const char *const bad[] = {"", ".", "-", "1,5", "1.2.3", " 1", "1e", "1f"};
  float value;
  for (size_t i = 0; i < CHL_COUNT(bad); i++) assert_false(chl_parse_float(&value, TEXT(bad[i])));
}

static void sizes_take_units(UNUSED_STATE) {
  uint64_t size;
  assert_true(chl_parse_size(&size, TEXT("12")) && size == 12);
  assert_true(chl_parse_size(&size, TEXT("400m")) && size == 400 << 20);
  assert_true(chl_parse_size(&size, TEXT("1.5GiB")) && size == 3U << 29);
  static const char *const bad[] = {"", "G", "-1K", "1X", "nan", "1e30"};
  for (size_t i = 0; i < CHL_COUNT(bad); i++) assert_false(chl_parse_size(&size, TEXT(bad[i])));
  char text[CHL_NUMBER_SIZE];
  assert_string_equal(chl_format_size(text, 1023), "1023 bytes");
  assert_string_equal(chl_format_size(text, 3U << 29), "1.5 GiB");
}

static void list_name(void *text, const char *name, const chl_option *option) {
  snprintf(strchr(text, '\0'), 32, "%s:%s ", name, chl_option_type_name(option->type));
}

static void options_reach_their_fields(UNUSED_STATE) {
  outer o;
  chl_options_init(&o, outer_table);
  assert_true(!o.flag && o.size == 2048 && o.scale == 1e-3 && o.prefixed.beam == 0.5F);
  assert_ok(chl_options_set(&o, outer_table, "flag", NULL));
  assert_ok(chl_options_set(&o, outer_table, "name", ""));
  assert_ok(chl_options_set(&o, outer_table, "Det.MAX_count", "9"));
  assert_ok(chl_options_set(&o, outer_table, "beam", "inf"));
  assert_true(o.flag && *o.name == '\0' && o.plain.beam == INFINITY);
  assert_true(o.prefixed.count == 9 && o.plain.count == 3);
  assert_ok(chl_options_set(&o, outer_table, "flag", "F"));
  assert_false(o.flag);

  char text[256] = "";
  chl_options_visit(outer_table, list_name, text);
  assert_string_equal(text,
                      "flag:bool size:size scale:float name:string beam:float max-count:int "
                      "det.beam:float det.max-count:int ");
}

static void bad_options_are_explained(UNUSED_STATE) {
  static const char *const cases[][3] = {
      {"flag", "", "true or false"},          {"flag", "yes", "not \"yes\""},
      {"name", NULL, "expected \"=\""},       {"beam", "0,5", "such as 0.5"},
      {"beam", "nan", "such as 0.5"},         {"max-count", "1.0", "whole number"},
      {"max-count", "0", "least allowed, 1"}, {"det.max-count", "10", "most allowed, 9"},
  };
  outer o;
  for (size_t i = 0; i < CHL_COUNT(cases); i++) {
    assert_fails(chl_options_set(&o, outer_table, cases[i][0], cases[i][1]), CHL_INVALID,
                 cases[i][2]);
  }
  static const char *const unknown[] = {"", "fla", "flags", "det", "det.", "detbeam", "det.flag"};
  for (size_t i = 0; i < CHL_COUNT(unknown); i++) {
    assert_int_equal(chl_options_set(&o, outer_table, unknown[i], "1"), CHL_END);
  }
}

// The numbers are ones that the C library must read and write.
static void a_decimal_comma_locale_changes_nothing(UNUSED_STATE) {
  (void)!system("localedef -i de_DE -f ISO-8859-1 ./comma >/dev/null 2>&1");
  setenv("LOCPATH", ".", 1);
  if (setlocale(LC_NUMERIC, "comma") == NULL) {
    print_message("localedef cannot make de_DE; install Debian's locales\n");
    skip();
  }
  put_text("in", "a [ 1.5e-07 0.12345678901234567 2.5 ]");
  assert_ok(copy_table("ark:in", "ark,t:out", &chl_vector_codec));
  assert_file_is("out", "a  [ 1.5e-07 0.1234568 2.5 ]\n");
  outer o;
  assert_ok(chl_options_set(&o, outer_table, "scale", "2.5e-1"));
  assert_near(o.scale, 0.25, 0);
  chl_output out = {0};
  chl_output_printf(&out, "%.1f", 0.5);
  assert_memory_equal(out.buffer.data, "0.5", 3);
  assert_ok(chl_output_close(&out, CHL_OK));
  assert_string_equal(localeconv()->decimal_point, ",");
  setlocale(LC_NUMERIC, "C");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(integers_are_whole_and_in_range),
      cmocka_unit_test(reals_are_those_of_the_c_library),
      cmocka_unit_test(sizes_take_units),
      cmocka_unit_test(options_reach_their_fields),
      cmocka_unit_test(bad_options_are_explained),
      cmocka_unit_test(a_decimal_comma_locale_changes_nothing),
  };
  return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
