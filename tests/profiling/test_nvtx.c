// What an injected NVTX tool sees; nvtx_tool.c describes the log.
#include <stdio.h>
#include <stdlib.h>

#include "chainlat/profile.h"
#include "prof/range.h"
#include "support/check.h"

static int empty_log(UNUSED_STATE) {
  FILE *log = fopen(getenv("NVTX_TOOL_LOG"), "w");
  return log == NULL || fclose(log) != 0;
}

static void expect_log(const char *expected) {
  char text[4096] = "";
  FILE *log = fopen(getenv("NVTX_TOOL_LOG"), "r");
  assert_non_null(log);
  assert_true(fread(text, 1, sizeof text, log) < sizeof text);
  fclose(log);
  assert_string_equal(text, expected);
  assert_int_equal(empty_log(NULL), 0);
}

static chl_status succeed(void) { return CHL_OK; }

static chl_status fail_half_way(void) {
  CHL_TRY(chl_in_range("first", succeed()));
  CHL_TRY(chl_in_range("second", chl_fail(CHL_FORMAT, "bad input")));
  return chl_in_range("third", succeed());
}

static void ranges_and_scopes_nest_and_end_on_failure(UNUSED_STATE) {
  assert_true(chl_have_nvtx());
  assert_ok(chl_scope_open("step"));
  assert_fails(chl_in_range("outer", fail_half_way()), CHL_FORMAT, "bad input");
  chl_scope_close();
  chl_scope_close();
  expect_log("step{outer{first{}second{}}}");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test_setup(ranges_and_scopes_nest_and_end_on_failure, empty_log),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
