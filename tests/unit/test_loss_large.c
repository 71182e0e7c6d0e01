// Arrays of over 2^31 elements, on the CPU and on a GPU if there is one. It takes 10 GB and about a
// minute, so it runs only if CHAINLAT_LARGE_TESTS is set.
//
// The minibatch repeats a few sequences, so the float64 back end need compute only those.
#include <stdio.h>
#include <stdlib.h>

#include "base/tensor.h"
#include "support/check.h"
#include "support/loss_case.h"

// Unlike a power of two, so that an index that wraps round finds other values.
enum { DISTINCT = 3 };

enum { SKIPPED = 77 };  // The exit status that CTest reports as a skip.

static int32_t backend;
static int tests_run;

typedef struct {
  int32_t states, pdfs, sequences, frames, type;
  double tolerance;  // Of the derivative's relative norm.
} sizes;

static loss_case repeating_case(const sizes *size, int32_t sequences) {
  chl_random random = {1};
  loss_case problem =
      new_loss_case(random_chain_graph(&random, size->states, 1, size->pdfs), size->pdfs, 1);
  problem.layout = (chl_runner_layout){.type = size->type, .derivative = true};
  for (int32_t n = 0; n < sequences; n++) {
    random = (chl_random){(uint64_t)(n % DISTINCT)};
    add_numerator(&problem, random_layered_graph(&random, size->frames, 3, size->pdfs, false),
                  size->frames, 1, NULL);
  }
  return problem;
}

static void repeat_outputs(const chl_tensor *outputs, const loss_case *few, const sizes *size) {
  for (int32_t n = 0; n < size->sequences; n++) {
    for (int32_t t = 0; t < size->frames; t++) {
      void *row = chl_tensor_row(outputs, n, t);
      if (n >= DISTINCT) {
        memcpy(row, chl_tensor_row(outputs, n % DISTINCT, t),
               (size_t)size->pdfs * chl_element_size(size->type));
        continue;
      }
      const float *values = output_row(few, n, t);
      for (size_t pdf = 0; pdf < (size_t)size->pdfs; pdf++) {
        chl_element_set(row, size->type, pdf, values[pdf]);
      }
    }
  }
}

static double derivative_error(const chl_tensor *got, int32_t n, const float *wanted,
                               const sizes *size) {
  double error = 0, norm = 0;
  for (int32_t t = 0; t < size->frames; t++) {
    const void *row = chl_tensor_row(got, n, t);
    for (size_t pdf = 0; pdf < (size_t)size->pdfs; pdf++, wanted++) {
      const double difference = chl_element_get(row, size->type, pdf) - *wanted;
      error += difference * difference;
      norm += *wanted * *wanted;
    }
  }
  return sqrt(error / norm);
}

static void check_against_float64(const sizes *size) {
  loss_case all = repeating_case(size, size->sequences);
  const chl_loss_config config = {.size = sizeof config, .backend = backend};
  chl_runner runner;
  const chl_status status = chl_runner_open(&runner, &all.den, all.pdfs, &config);
  if (backend == CHL_BACKEND_CUDA && (status == CHL_DEVICE || status == CHL_UNSUPPORTED)) {
    printf("%s\n", chl_error_message());
    clear_loss_case(&all);
    skip();
  }
  assert_ok(status);
  tests_run++;
  loss_case few = repeating_case(size, DISTINCT);
  draw_outputs(&few, 2);
  loss_answer wanted = solve(&few, CHL_BACKEND_REFERENCE, 1);

  assert_ok(chl_runner_prepare(&runner, &all.options, all.batch, &all.layout));
  const size_t elements = (size_t)size->frames * (size_t)size->pdfs;
  assert_true(elements * (size_t)size->sequences > INT32_MAX ||
              runner.call.workspace_size / sizeof(float) > INT32_MAX);
  repeat_outputs(&runner.outputs, &few, size);
  assert_ok(chl_runner_run(&runner));
  for (int32_t n = 0; n < size->sequences; n++) {
    assert_int_equal(runner.results[n].status, CHL_SEQUENCE_OK);
    assert_near(runner.results[n].objective, wanted.results.data[n % DISTINCT].objective,
                1e-4 * size->frames);
    if (n >= DISTINCT && n < size->sequences - 32) continue;
    const float *derivative = wanted.derivative.data + (size_t)(n % DISTINCT) * elements;
    assert_near(derivative_error(&runner.derivative, n, derivative, size), 0, size->tolerance);
  }
  chl_runner_close(&runner);
  clear_answer(&wanted);
  clear_loss_case(&few);
  clear_loss_case(&all);
}

// float16 halves the memory; the tolerance is its rounding.
static void outputs_and_derivative_of_over_2_to_the_31_elements(UNUSED_STATE) {
  check_against_float64(&(sizes){5000, 20000, 1100, 100, CHL_FLOAT16, 1e-3});
}

static void over_2_to_the_31_alphas_on_over_65535_states(UNUSED_STATE) {
  check_against_float64(&(sizes){70000, 200, 16, 2000, CHL_FLOAT32, 1e-4});
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(outputs_and_derivative_of_over_2_to_the_31_elements),
      cmocka_unit_test(over_2_to_the_31_alphas_on_over_65535_states),
  };
  if (getenv("CHAINLAT_LARGE_TESTS") == NULL) {
    printf("Skipped: these tests need 10 GB; set CHAINLAT_LARGE_TESTS=1 to run them.\n");
    return SKIPPED;
  }
  // The argument "cpu" or "cuda" runs only that back end.
  int failures = 0;
  for (backend = CHL_BACKEND_CPU; backend <= CHL_BACKEND_CUDA; backend++) {
    const char *name = backend == CHL_BACKEND_CPU ? "cpu" : "cuda";
    if (argc > 1 && strcmp(argv[1], name) != 0) continue;
    printf("Back end %s\n", name);
    failures += cmocka_run_group_tests_name(name, tests, NULL, NULL);
  }
  return failures != 0 ? 1 : tests_run == 0 ? SKIPPED : 0;
}
