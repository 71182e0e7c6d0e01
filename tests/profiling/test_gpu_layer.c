// src/gpu, against whichever stand-in driver is on LD_LIBRARY_PATH.
#include <dlfcn.h>

#include "chainlat/profile.h"
#include "gpu/kernel.h"
#include "gpu/memory.h"
#include "gpu/timeline.h"
#include "stand_ins.h"
#include "support/profiling.h"

// These take the place of the embedded images when the test is linked.
const chl_gpu_image chl_gpu_images[] = {
    {"a", "13.0", 90, false, (const unsigned char *)"refused"},
    {"a", "11.8", 90, false, (const unsigned char *)"\177ELF"},
    {"a", "11.8", 89, false, (const unsigned char *)"\177ELF"},
    {"a", "11.8", 80, false, (const unsigned char *)"\177ELF"},
    {"a", "11.8", 75, false, (const unsigned char *)"\177ELF"},
    {"a", "11.8", 75, true, (const unsigned char *)".version 7.8"},
    {"a", "13.0", 60, true, (const unsigned char *)"refused"},
    {"b", "11.8", 90, true, (const unsigned char *)".version 7.8"},
    {0},
};

static stand_in_driver_log *driver;
static chl_gpu gpu;
static chl_gpu_kernel kernel;

static bool driver_is_old(void) { return chl_cu.version == 11000; }

static int open_gpu(UNUSED_STATE) {
  assert_ok(chl_gpu_open(&gpu, 0));
  driver = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "stand_in_log");
  assert_non_null(driver);
  assert_ok(chl_gpu_enter(&gpu));
  assert_ok(chl_gpu_kernel_find(&kernel, &gpu, NULL, "kernel"));
  return 0;
}

static int close_gpu(UNUSED_STATE) {
  chl_gpu_leave();
  chl_gpu_close(&gpu);
  assert_int_equal(driver->live_objects, 0);
  assert_int_equal(driver->pushed_contexts, 0);
  return 0;
}

static void describes_devices(UNUSED_STATE) {
  assert_string_equal(gpu.name, "Stand-in 0");
  assert_int_equal(gpu.architecture, 90);
  chl_gpu other;
  assert_ok(chl_gpu_open(&other, 1));
  assert_int_equal(other.architecture, 86);
  assert_fails(chl_on_gpu(&other, chl_fail(CHL_LIMIT, "inner")), CHL_LIMIT, "inner");
  chl_gpu_close(&other);
  assert_fails(chl_gpu_open(&other, 2), CHL_DEVICE, "there is no GPU 2: CUDA sees 2");
  assert_fails(chl_gpu_open(&other, -1), CHL_DEVICE, "there is no GPU -1");
}

static chl_status load_for(ptrdiff_t *index, int architecture, const char *name) {
  chl_gpu device = gpu;
  device.architecture = architecture;
  chl_gpu_module module;
  const chl_gpu_image *image;
  CHL_TRY(chl_gpu_module_load(&module, &image, &device, name));
  chl_gpu_module_free(module);
  *index = image == NULL ? -1 : image - chl_gpu_images;
  return CHL_OK;
}

static void expect_image(int architecture, ptrdiff_t expected) {
  ptrdiff_t index = -2;
  assert_ok(load_for(&index, architecture, "a"));
  assert_int_equal(index, expected);
}

static void takes_the_first_image_that_suits_and_loads(UNUSED_STATE) {
  enum { PTX = 5 };
  ptrdiff_t index = -2;
  expect_image(90, driver_is_old() ? PTX : 1);
  expect_image(86, driver_is_old() ? PTX : 3);
  expect_image(120, PTX);
  assert_ok(load_for(&index, 90, "b"));
  assert_int_equal(index, 7);
  assert_fails(load_for(&index, 70, "a"), CHL_DEVICE, "refuses the kernels from CUDA 13.0");
  assert_fails(load_for(&index, 52, "a"), CHL_DEVICE, "-DCHAINLAT_CUDA_ARCHITECTURES=52");
  setenv("CHAINLAT_KERNELS", "ptx", 1);
  expect_image(90, PTX);
  setenv("CHAINLAT_KERNELS", "compute_75", 1);
  expect_image(90, PTX);
  setenv("CHAINLAT_KERNELS", "sm_75", 1);
  assert_fails(load_for(&index, 90, "a"), CHL_DEVICE, "CHAINLAT_KERNELS=sm_75: this build has no");
  setenv("CHAINLAT_KERNELS", "docs", 1);
  assert_fails(load_for(&index, 90, "a"), CHL_DEVICE, "CHAINLAT_KERNELS=docs: a: cuModuleLoad");
  setenv("CHAINLAT_KERNELS", "LICENSE", 1);
  expect_image(90, -1);
  setenv("CHAINLAT_KERNELS", "no-such.cubin", 1);
  assert_fails(load_for(&index, 90, "a"), CHL_DEVICE, "CHAINLAT_KERNELS=no-such.cubin");
  unsetenv("CHAINLAT_KERNELS");
}

static void other_faults_are_not_blamed_on_the_image(UNUSED_STATE) {
  ptrdiff_t index;
  driver->load_result = 700;
  assert_fails(load_for(&index, 90, "a"), CHL_DEVICE, "CUDA error 700");
  assert_null(strstr(chl_error_message(), "refuses"));
  driver->load_result = 0;
  assert_fails(chl_cu_check(CHL_CU_NOT_INITIALIZED, "cuDeviceGetCount"), CHL_DEVICE, "forked");
}

static void nothing_is_freed_under_queued_work(UNUSED_STATE) {
  const chl_gpu_launch launch = {.grid = {1}, .block = {1}};
  chl_gpu_buffer buffer = {0};
  assert_ok(chl_gpu_reserve(&buffer, &gpu, "a:buffer", 8));
  assert_ok(chl_gpu_run(&kernel, &launch, NULL));
  chl_gpu_buffer_clear(&buffer);
  assert_ok(chl_gpu_run(&kernel, &launch, NULL));
  expect_image(120, 5);
  assert_int_equal(driver->early_frees, 0);
}

static void launches_in_each_manner(UNUSED_STATE) {
  chl_gpu_launch launch = {.grid = {8}, .block = {128, 2}};
  assert_ok(chl_gpu_run(&kernel, &launch, NULL));
  assert_string_equal(driver->launcher, "cuLaunchKernel");
  assert_memory_equal(driver->grid, ((unsigned[]){8, 1, 1}), sizeof driver->grid);
  assert_memory_equal(driver->block, ((unsigned[]){128, 2, 1}), sizeof driver->block);
  launch.cooperative = true;
  assert_ok(chl_gpu_run(&kernel, &launch, NULL));
  assert_string_equal(driver->launcher, "cuLaunchCooperativeKernel");
  assert_fails(chl_gpu_kernel_find(&kernel, &gpu, NULL, "absent"), CHL_UNSUPPORTED, "absent");
}

static void buffers_are_recorded_and_reused(UNUSED_STATE) {
  chl_gpu_buffer large = {0}, small = {0}, pinned = {0};
  assert_ok(chl_memory_profile_start());
  assert_ok(chl_gpu_reserve(&large, &gpu, "a:large", 0));
  assert_ok(chl_gpu_reserve(&large, &gpu, "a:large", 3 * MIB));
  const void *block = large.data;
  assert_ok(chl_gpu_reserve(&large, &gpu, "a:large", 1000));
  assert_ptr_equal(large.data, block);
  assert_ok(chl_gpu_reserve(&small, &gpu, "a:small", 6));
  assert_ok(chl_gpu_reserve_pinned(&pinned, "a:pinned", 6));
  assert_ok(chl_gpu_upload(small.data, "hello", 6, NULL));
  assert_ok(chl_gpu_fill(small.data, 'j', 1, NULL));
  assert_ok(chl_gpu_download(pinned.data, small.data, 6, NULL));
  assert_string_equal(pinned.data, "jello");
  chl_gpu_buffer_clear(&large);
  chl_gpu_buffer_clear(&small);
  chl_gpu_buffer_clear(&pinned);
  assert_non_null(strstr(profile_rows(),
                         "a:pinned,6,cpu,4096,0\na:large,1000,0,4194304,1\na:small,6,0,512,0\n"
                         "nvml_amend,"));
  chl_memory_profile_stop();
}

static void running_out_of_memory_is_explained(UNUSED_STATE) {
  chl_gpu_buffer alpha = {0}, arcs = {0}, beta = {0};
  assert_ok(chl_gpu_reserve(&arcs, &gpu, "graph:arcs", 4 * MIB));
  assert_ok(chl_gpu_reserve(&alpha, &gpu, "denominator:alpha", 40 * MIB));
  assert_fails(chl_gpu_reserve(&beta, &gpu, "denominator:beta", 30 * MIB), CHL_NOMEM,
               "denominator:beta: out of memory on GPU 0: asked for 30 MiB, with 20 MiB free of "
               "64 MiB; largest holders: denominator:alpha (40 MiB), graph:arcs (4 MiB)");
  assert_null(beta.data);
  chl_gpu_buffer_clear(&alpha);
  chl_gpu_buffer_clear(&arcs);
}

static chl_status launch_twice(void) {
  const chl_gpu_launch launch = {.grid = {1}, .block = {1}};
  CHL_TRY(chl_in_gpu_range(&gpu, NULL, "inner", chl_gpu_run(&kernel, &launch, NULL)));
  return chl_gpu_run(&kernel, &launch, NULL);
}

static double number_after(const char *text, const char *label) {
  return strtod(strstr(text, label) + strlen(label), NULL);
}

static void the_trace_has_gpu_times(UNUSED_STATE) {
  enum { CALLS = 700 };  // Enough to force a flush on the way.
  start_trace_in_memory();
  for (int i = 0; i < CALLS; i++) assert_ok(chl_in_gpu_range(&gpu, NULL, "outer", launch_twice()));
  assert_in_range(driver->live_objects, 2, 1 + 2 * CALLS);
  const char *trace = stop_trace_in_memory();
  assert_int_equal(count_occurrences(trace, "\"cat\":\"host\""), 2 * CALLS);
  assert_int_equal(count_occurrences(trace, "\"name\":\"GPU 0, stream 0x0\""), 1);
  assert_int_equal(count_occurrences(trace, "\"cat\":\"gpu\""), 2 * CALLS);
  const char *inner = strstr(trace, "\"cat\":\"gpu\""), *outer = strchr(inner, '\n');
  assert_true(number_after(inner, "\"dur\":") >= 100);
  assert_true(number_after(outer, "\"dur\":") >= number_after(inner, "\"dur\":") + 100);
  // Work cannot start before the host has queued it.
  assert_true(number_after(inner, "\"ts\":") >= number_after(trace, "\"ts\":") - 1);
}

static void no_events_without_a_trace_or_during_capture(UNUSED_STATE) {
  driver->events_recorded = 0;
  assert_ok(launch_twice());
  start_trace_in_memory();
  setenv("STAND_IN_CAPTURING", "yes", 1);
  assert_ok(launch_twice());
  unsetenv("STAND_IN_CAPTURING");
  assert_int_equal(count_occurrences(stop_trace_in_memory(), "\"name\":\"inner\""), 1);
  assert_int_equal(driver->events_recorded, 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, open_gpu, close_gpu)

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(describes_devices),
      TEST(takes_the_first_image_that_suits_and_loads),
      TEST(other_faults_are_not_blamed_on_the_image),
      TEST(nothing_is_freed_under_queued_work),
      TEST(launches_in_each_manner),
      TEST(buffers_are_recorded_and_reused),
      TEST(running_out_of_memory_is_explained),
      TEST(the_trace_has_gpu_times),
      TEST(no_events_without_a_trace_or_during_capture),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
