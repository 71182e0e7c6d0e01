// The nvml_amend row, against whichever stand-in NVML is on LD_LIBRARY_PATH.
#include <inttypes.h>
#include <stdio.h>

#include "chainlat/profile.h"
#include "gpu/nvml.h"
#include "stand_ins.h"
#include "support/profiling.h"

static char warning[CHL_ERROR_SIZE];

static void keep_warning(void *context, int32_t level, const char *message) {
  (void)context, (void)level;
  snprintf(warning, sizeof warning, "%s", message);
}

static bool release_is_at_least(const char *release) {
  char version[CHL_NVML_VERSION_SIZE];
  assert_ok(chl_nvml_driver_version(version));
  return strverscmp(version, release) >= 0;
}

// The scenario holds only while the peak ends, which is when NVML must be read.
static void expect_amendment(const char *scenario, int32_t device, const char *figure) {
  assert_ok(chl_memory_profile_start());
  assert_ok(chl_memory_record("a:block", device, warning, 100, 2 * MIB, 0));
  setenv("STAND_IN_NVML", scenario, 1);
  chl_set_error("an earlier failure");
  chl_memory_forget(device, warning);
  assert_string_equal(chl_error_message(), "an earlier failure");
  setenv("STAND_IN_NVML", "idle", 1);
  warning[0] = '\0';
  char expected[256];
  snprintf(expected, sizeof expected, "a:block,100,%d,2097152,0\nnvml_amend,%s,%d,%s,0\n", device,
           figure, device, figure);
  assert_string_equal(profile_rows(), expected);
  chl_memory_profile_stop();
}

static void expect_known(const char *scenario) {
  for (int32_t device = 0; device < STAND_IN_GPUS; device++) {
    char figure[32];
    snprintf(figure, sizeof figure, "%" PRIu64, STAND_IN_CHARGE(device) - 2 * MIB);
    expect_amendment(scenario, device, figure);
    assert_string_equal(warning, "");
  }
}

static void expect_unknown(const char *scenario, const char *reason) {
  expect_amendment(scenario, 1, "unknown");
  assert_non_null(strstr(warning, "nvml_amend is unknown for GPU 1: "));
  if (strstr(warning, reason) == NULL) fail_msg("\"%s\" lacks \"%s\"", warning, reason);
}

static void finds_our_record_wherever_it_is(UNUSED_STATE) {
  expect_known("last");
  expect_known("first");
}

static void follows_a_growing_list_but_not_for_ever(UNUSED_STATE) {
  expect_known("growing");
  expect_unknown("endless", "cannot list");
}

static void finds_a_mig_instance(UNUSED_STATE) { expect_known("mig"); }

static void consults_the_mps_list(UNUSED_STATE) {
  if (release_is_at_least("510")) {
    expect_known("mps");
  } else {
    expect_unknown("mps", "does not list");
  }
}

static void notices_records_of_the_wrong_size(UNUSED_STATE) {
  expect_known("v2 wider");
  expect_unknown("all wider", "unknown layout");
}

static void gives_no_number_where_nvml_cannot_tell(UNUSED_STATE) {
  expect_unknown("not available", "WSL");
  expect_unknown("missing", "--pid=host");
  expect_unknown("idle", "does not list");
  expect_unknown("all ours", "several records");
  expect_unknown("zero", "less than the 2");
  expect_unknown("no permission", "privilege");
  expect_unknown("other gpu", "UUID");
}

static void each_gpu_has_its_own_peak_and_row(UNUSED_STATE) {
  setenv("STAND_IN_NVML", "last", 1);
  assert_ok(chl_memory_profile_start());
  for (int32_t device = CHL_DEVICE_CPU; device < STAND_IN_GPUS; device++) {
    assert_ok(chl_memory_record("a:block", device, warning, MIB, 1000 * MIB, 0));
    chl_memory_forget(device, warning);
  }
  assert_string_equal(profile_rows(),
                      "a:block,1048576,cpu,1048576000,0\n"
                      "a:block,1048576,0,1048576000,0\nnvml_amend,4194304000,0,4194304000,0\n"
                      "a:block,1048576,1,1048576000,0\nnvml_amend,5242880000,1,5242880000,0\n");
  chl_memory_profile_stop();
}

int main(void) {
  chl_set_log_handler(keep_warning, NULL, CHL_LOG_WARNING);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(finds_our_record_wherever_it_is),
      cmocka_unit_test(follows_a_growing_list_but_not_for_ever),
      cmocka_unit_test(finds_a_mig_instance),
      cmocka_unit_test(consults_the_mps_list),
      cmocka_unit_test(notices_records_of_the_wrong_size),
      cmocka_unit_test(gives_no_number_where_nvml_cannot_tell),
      cmocka_unit_test(each_gpu_has_its_own_peak_and_row),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
