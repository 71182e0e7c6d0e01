// The loss and the profiler give back all that they take: when any allocation fails, and over a
// long run. It tests each back end that can start, or the one that its argument names. The
// sanitizers find leaks on the host, and the stand-in driver counts those on its GPU.
//
// The long run has 100,000 minibatches if CHAINLAT_LARGE_TESTS is set.
#include <dlfcn.h>
#include <malloc.h>
#include <stdio.h>

#include "base/macros.h"
#include "chainlat/profile.h"
#include "gpu/kernel.h"
#include "gpu/nvml.h"
#include "gpu/timeline.h"
#include "prof/ledger.h"
#include "stand_ins.h"
#include "support/check.h"
#include "support/loss_case.h"

enum { PDFS = 300, FRAMES = 6, FORMS = 3 };

static chl_loss_config config = {.size = sizeof config, .num_threads = 2};
static chl_gpu gpu;
static stand_in_driver_log *stand_in;  // NULL with a real driver, or none.
// The second has no matrix form.
static chl_fst denominators[2], numerators[FORMS];

typedef struct {
  chl_runner runner;
  chl_batch *batch;
} trainer;

static chl_status open_trainer(trainer *self, const chl_fst *denominator) {
  CHL_TRY(chl_runner_open(&self->runner, denominator, PDFS, &config));
  return chl_batch_new(&self->batch, PDFS);
}

static void close_trainer(trainer *self) {
  chl_runner_close(&self->runner);
  chl_batch_free(self->batch);
}

static chl_status run_minibatch(trainer *self, int sequences) {
  static const float deriv_weights[FRAMES] = {0, 1, 1, 1, 1, 0.5f};
  const chl_loss_options options = {.size = sizeof options, .leaky_hmm_coefficient = 0.1f};
  const chl_runner_layout layout = {.derivative = true, .xent_derivative = true};
  chl_batch_reset(self->batch);
  for (int n = 0; n < sequences; n++) {
    CHL_TRY(chl_batch_add_graph(self->batch, &numerators[n % FORMS], FRAMES, 1, deriv_weights));
  }
  CHL_TRY(chl_runner_prepare(&self->runner, &options, self->batch, &layout));
  memset(self->runner.outputs.data, 0, (size_t)sequences * FRAMES * PDFS * sizeof(float));
  CHL_TRY(chl_runner_run(&self->runner));
  for (int n = 0; n < sequences; n++) {
    assert_int_equal(self->runner.results[n].status, CHL_SEQUENCE_OK);
  }
  return CHL_OK;
}

// The second minibatch makes every array grow.
static chl_status train(const chl_fst *denominator) {
  trainer self = {0};
  chl_status status = open_trainer(&self, denominator);
  if (status == CHL_OK) status = run_minibatch(&self, 1);
  if (status == CHL_OK) status = run_minibatch(&self, 4);
  close_trainer(&self);
  return status;
}

static chl_status train_in_scope(const chl_fst *denominator) {
  CHL_TRY(chl_scope_open("epoch"));
  const chl_status status = train(denominator);
  chl_scope_close();
  return status;
}

static chl_status train_watched(const chl_fst *denominator) {
  CHL_TRY(chl_trace_start("/dev/null"));
  chl_failure failure = {0};
  chl_failure_keep(&failure, chl_memory_profile_start());
  chl_failure_keep(&failure, train_in_scope(denominator));
  chl_failure_keep(&failure, chl_memory_profile_write("/dev/null"));
  chl_memory_profile_stop();
  chl_failure_keep(&failure, chl_trace_stop());
  return chl_failure_raise(&failure);
}

static void assert_nothing_is_held(void) {
  assert_int_equal(chl_ledger_total(CHL_DEVICE_CPU), 0);
  assert_int_equal(chl_ledger_total(0), 0);
  if (stand_in == NULL) return;
  assert_int_equal(stand_in->live_objects, 1);  // The context that `gpu` retains.
  assert_int_equal(stand_in->pushed_contexts, 0);
}

// `fail_at` is as chl_alloc_fail_at. A failure may go unreported where it costs only a detail, such
// as the GPU time of a range.
static void fail_in_turn(long (*fail_at)(long), chl_status (*work)(const chl_fst *),
                         const chl_fst *denominator) {
  long reported = 0;
  for (long nth = 1;; nth++) {
    fail_at(nth);
    const chl_status status = work(denominator);
    const bool all_succeeded = fail_at(0) > 0;
    assert_nothing_is_held();
    if (all_succeeded) {
      assert_ok(status);
      break;
    }
    if (status == CHL_OK && work == train_watched) continue;
    assert_int_equal(status, CHL_NOMEM);
    assert_true(*chl_error_message() != '\0');
    reported++;
  }
  assert_true(reported >= 10);
}

static void every_host_allocation_may_fail(UNUSED_STATE) {
  fail_in_turn(chl_alloc_fail_at, train, &denominators[0]);
  fail_in_turn(chl_alloc_fail_at, train, &denominators[1]);
  fail_in_turn(chl_alloc_fail_at, train_watched, &denominators[0]);
}

static long driver_refuses_at(long nth) {
  const long left = stand_in->refusal_in;
  stand_in->refusal_in = (int)nth;
  return left;
}

static void every_allocation_of_the_driver_may_fail(UNUSED_STATE) {
  if (stand_in == NULL) {
    skip();
    return;
  }
  fail_in_turn(driver_refuses_at, train, &denominators[0]);
  fail_in_turn(driver_refuses_at, train, &denominators[1]);
  fail_in_turn(driver_refuses_at, train_watched, &denominators[0]);
}

static double host_bytes(void) {
  const struct mallinfo2 heap = mallinfo2();
  return (double)(heap.uordblks + heap.hblkhd);
}

// This process's share if NVML can tell it, and else all that is in use.
static double gpu_bytes(void) {
  uint64_t charged;
  size_t free_bytes = 0, total = 0;
  if (gpu.context == NULL) return 0;
  if (chl_nvml_process_memory(&charged, 0) == CHL_OK) return (double)charged;
  assert_ok(chl_on_gpu(&gpu, chl_gpu_memory_info(&free_bytes, &total)));
  return (double)(total - free_bytes);
}

static void run_minibatches(trainer *self, int count) {
  for (int i = 0; i < count; i++) assert_ok(run_minibatch(self, 1 + i % 5));
}

// The smallest block that malloc gives has 32 bytes, so one lost a minibatch would show.
static void a_long_run_leaks_nothing(UNUSED_STATE) {
  const int count = getenv("CHAINLAT_LARGE_TESTS") != NULL ? 100000 : 1000;
  trainer self = {0};
  assert_ok(chl_trace_start("/dev/null"));
  assert_ok(chl_memory_profile_start());
  assert_ok(open_trainer(&self, &denominators[0]));
  // The trace holds a number of events back, so it is measured after they have been written.
  run_minibatches(&self, 1000);
  chl_gpu_timeline_flush();
  const double on_gpu = gpu_bytes(), on_host = host_bytes();
  run_minibatches(&self, count);
  chl_gpu_timeline_flush();
  printf("Over %d minibatches the host's heap grew by %.0f bytes, and the GPU's memory by %.0f.\n",
         count, host_bytes() - on_host, gpu_bytes() - on_gpu);
  assert_true(host_bytes() - on_host < 16.0 * count);
  assert_true(gpu_bytes() <= on_gpu);
  close_trainer(&self);
  chl_memory_profile_stop();
  assert_ok(chl_trace_stop());
  assert_nothing_is_held();
}

static int make_graphs(UNUSED_STATE) {
  chl_random random = {1};
  denominators[0] = random_chain_graph(&random, 60, 3, PDFS);
  denominators[1] = random_wild_graph(&random, 40, 60, PDFS);
  numerators[0] = random_layered_graph(&random, FRAMES, 3, PDFS, false);
  numerators[1] = random_layered_graph(&random, FRAMES, 3, PDFS, true);
  numerators[2] = random_looped_graph(&random, 4, PDFS);
  return 0;
}

static int clear_graphs(UNUSED_STATE) {
  for (size_t i = 0; i < CHL_COUNT(denominators); i++) chl_fst_clear(&denominators[i]);
  for (size_t i = 0; i < CHL_COUNT(numerators); i++) chl_fst_clear(&numerators[i]);
  return 0;
}

// It stays open, so that the driver does not make a context for every attempt.
static chl_status open_gpu(void) {
  CHL_TRY(chl_gpu_open(&gpu, 0));
  stand_in = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "stand_in_log");
  chl_gpu_module module;
  CHL_TRY(chl_on_gpu(&gpu, chl_gpu_module_load(&module, NULL, &gpu, "loss/cuda/kernels")));
  return chl_on_gpu(&gpu, (chl_gpu_module_free(module), CHL_OK));
}

int main(int argc, char **argv) {
  static const char *const names[] = {[CHL_BACKEND_CPU] = "cpu",
                                      [CHL_BACKEND_CUDA] = "cuda",
                                      [CHL_BACKEND_REFERENCE] = "reference"};
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_host_allocation_may_fail),
      cmocka_unit_test(every_allocation_of_the_driver_may_fail),
      cmocka_unit_test(a_long_run_leaks_nothing),
  };
  if (argc > 2) cmocka_set_test_filter(argv[2]);
  int failures = 0, tested = 0;
  for (config.backend = CHL_BACKEND_CPU; config.backend <= CHL_BACKEND_REFERENCE;
       config.backend++) {
    const char *name = names[config.backend];
    if (argc > 1 && strcmp(argv[1], name) != 0) continue;
    if (config.backend == CHL_BACKEND_CUDA && open_gpu() != CHL_OK) {
      printf("Skipping cuda: %s\n", chl_error_message());
    } else {
      printf("Back end %s\n", name);
      failures += cmocka_run_group_tests_name(name, tests, make_graphs, clear_graphs);
      tested++;
    }
    chl_gpu_close(&gpu);
    stand_in = NULL;
  }
  enum { SKIPPED = 77 };
  return tested == 0 ? SKIPPED : failures != 0;
}
