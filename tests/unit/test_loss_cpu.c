// The CPU back end's own promises, and its fast routines against their plain twins. Each test runs
// on every instruction set that this processor has; test_loss.c checks the results themselves.
#include <fenv.h>
#include <float.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/log_math.h"
#include "base/macros.h"
#include "base/tensor.h"
#include "fst/builder.h"
#include "loss/cpu/hubs.h"
#include "loss/cpu/kernel_table.h"
#include "loss/cpu/kernel_types.h"
#include "loss/cpu/log_table.h"
#include "support/check.h"
#include "support/loss_case.h"

static const chl_isa *isa;

// Rows of an odd length, which end in part of a vector, and the kernels' arrays for them.
enum { PDFS = 1021, ROOM = CHL_ROUND_UP(PDFS, CHL_MAX_LANES) * CHL_MAX_LANES };
static union {
  float wide[PDFS + 1];
  uint16_t narrow[PDFS + 1];
} rows[CHL_MAX_LANES];
static _Alignas(64) float x[ROOM], values[ROOM];

static chl_lane_rows rows_of_type(int32_t type) {
  chl_lane_rows all = {.type = type, .num_pdfs = PDFS};
  for (int lane = 0; lane < CHL_MAX_LANES; lane++) all.of[lane] = &rows[lane];
  return all;
}

static void for_each_width(void (*check)(const chl_cpu_kernels *, int32_t), int32_t type) {
  const chl_cpu_kernels *const *kernels = chl_cpu_kernels_of(isa);
  for (int i = 0; kernels[i] != NULL; i++) check(kernels[i], type);
}

static void check_exp(const chl_cpu_kernels *kernels, int32_t type) {
  const int count = PDFS * kernels->lanes;
  const chl_lane_rows outputs = rows_of_type(type);
  chl_random random = {1};
  for (int done = 0; done < 200000; done += count) {
    for (int i = 0; i < count; i++) {
      rows[i % kernels->lanes].wide[i / kernels->lanes] =
          (float)(64 * chl_random_uniform(&random) - 32);
    }
    kernels->read(x, &outputs);
    double worst = 0;
    for (int i = 0; i < count; i++) {
      const double y = rows[i % kernels->lanes].wide[i / kernels->lanes];
      const double error = fabs(x[i] / exp(fmin(fmax(y, -30), 30)) - 1);
      if (!(error <= worst)) worst = isnan(error) ? INFINITY : error;
    }
    assert_near(worst, 0, 3e-7);
  }
}

static void exp_keeps_its_bound(UNUSED_STATE) { for_each_width(check_exp, CHL_FLOAT32); }

static chl_write_step unscaled_step(chl_lane_rows derivative) {
  chl_write_step step = {.derivative = derivative, .posteriors = values};
  for (int lane = 0; lane < CHL_MAX_LANES; lane++) step.scale.of[lane] = 1;
  return step;
}

// With an l2 weight of one and no posteriors, what is written is the outputs, or NaN if those are
// not finite.
static void check_reading(const chl_cpu_kernels *kernels, int32_t type) {
  static float written[CHL_MAX_LANES][PDFS];
  const int count = PDFS * kernels->lanes;
  chl_write_step step = unscaled_step(rows_of_type(CHL_FLOAT32));
  for (int lane = 0; lane < CHL_MAX_LANES; lane++) step.derivative.of[lane] = written[lane];
  step.outputs = rows_of_type(type);
  step.options.l2_regularize = 1;
  memset(values, 0, sizeof values);
  for (int first = 0; first <= UINT16_MAX; first += count) {
    for (int i = 0; i < count; i++) rows[i / PDFS].narrow[i % PDFS] = (uint16_t)(first + i);
    kernels->write(&step);
    for (int i = 0; i < count; i++) {
      const float y = chl_element_get(&rows[i / PDFS], type, (size_t)i % PDFS);
      const float got = written[i / PDFS][i % PDFS];
      assert_true(isfinite(y) ? got == y : isnan(got));
    }
  }
}

static void every_narrow_value_is_read_exactly(UNUSED_STATE) {
  for_each_width(check_reading, CHL_FLOAT16);
  for_each_width(check_reading, CHL_BFLOAT16);
}

// Every pattern of the bits that either narrow type keeps, and the first bit that it drops; below
// those come zeros, which gives the ties, or a last bit, or ones.
static float rounding_case(uint32_t index) {
  const uint32_t tails[] = {0, 1, 0xfff};
  const uint32_t pattern = index / 3 << 12 | tails[index % 3];
  float value;
  memcpy(&value, &pattern, sizeof value);
  return value;
}

static void check_writing(const chl_cpu_kernels *kernels, int32_t type) {
  const uint32_t lanes = (uint32_t)kernels->lanes, count = PDFS * lanes;
  const chl_write_step step = unscaled_step(rows_of_type(type));
  memset(rows, 0x55, sizeof rows);
  int wrong = 0;
  for (uint32_t first = 0; first < 3U << 20; first += count) {
    for (uint32_t i = 0; i < count; i++) values[i] = rounding_case(first + i);
    kernels->write(&step);
    for (uint32_t i = 0; i < count; i++) {
      uint16_t wanted;
      const float value = rounding_case(first + i);
      chl_element_set(&wanted, type, 0, value);
      const uint16_t *got = &rows[i % lanes].narrow[i / lanes];
      wrong += isnan(value) ? !isnan(chl_element_get(got, type, 0)) : *got != wanted;
    }
  }
  assert_int_equal(wrong, 0);
  for (uint32_t lane = 0; lane < lanes; lane++) assert_int_equal(rows[lane].narrow[PDFS], 0x5555);
}

static void narrow_values_are_rounded_to_nearest_even(UNUSED_STATE) {
  for_each_width(check_writing, CHL_FLOAT16);
  for_each_width(check_writing, CHL_BFLOAT16);
}

static void the_log_table_keeps_its_bound(UNUSED_STATE) {
  static chl_log_table table;
  chl_log_table_init(&table);
  for (int i = -25000; i <= 25000; i++) {
    const double other = 7 + i / 1000.0;
    assert_near(chl_table_log_add(&table, 7, other), chl_log_add(7, other), 1e-8);
  }
  assert_true(chl_table_log_add(&table, -INFINITY, -1e30) == -1e30);
  assert_true(chl_table_log_add(&table, -INFINITY, -INFINITY) == -INFINITY);
}

static loss_case chain_case(int32_t states, int32_t pdfs, int32_t sequences, int32_t frames,
                            bool ragged) {
  chl_random random = {(uint64_t)states};
  loss_case problem = new_loss_case(random_chain_graph(&random, states, 6, pdfs), pdfs, 1);
  add_random_numerators(&problem, sequences, frames, ragged);
  draw_outputs(&problem, 2);
  return problem;
}

static void assert_same_bits(const loss_answer *a, const loss_answer *b) {
  assert_memory_equal(a->results.data, b->results.data, a->results.size * sizeof *a->results.data);
  assert_memory_equal(a->derivative.data, b->derivative.data, a->derivative.size * sizeof(float));
}

// The thread counts give blocks of 16, 8, 4 and 1.
static void check_widths_agree(loss_case *problem) {
  problem->options.l2_regularize = problem->options.out_of_range_regularize = 1e-2f;
  draw_outputs(problem, 12);
  loss_answer widest = solve(problem, CHL_BACKEND_CPU, 1);
  const int32_t thread_counts[] = {2, 4, 16};
  for (size_t i = 0; i < CHL_COUNT(thread_counts); i++) {
    loss_answer narrower = solve(problem, CHL_BACKEND_CPU, thread_counts[i]);
    assert_same_bits(&widest, &narrower);
    clear_answer(&narrower);
  }
  clear_answer(&widest);
  clear_loss_case(problem);
}

static void every_width_gives_the_same_bits(UNUSED_STATE) {
  loss_case by_matrix = chain_case(301, 43, 16, 9, true);
  check_widths_agree(&by_matrix);
  loss_case utterances = chain_case(20, 9, 1, 2, false);
  for (int32_t n = 1; n < 16; n++) {
    add_numerator(&utterances, random_ctc_graph(&utterances.random, n, 9), 40 + n, 1, NULL);
  }
  check_widths_agree(&utterances);
  loss_case exact = chain_case(301, 43, 16, 9, true);
  make_exact(&exact);
  check_widths_agree(&exact);
  chl_random random = {1};
  loss_case by_arcs = new_loss_case(random_wild_graph(&random, 90, 60, 400), 400, 1);
  add_random_numerators(&by_arcs, 16, 4, true);
  check_widths_agree(&by_arcs);
}

static size_t workspace_size(const loss_case *problem, int32_t num_threads) {
  const chl_loss_config config = {sizeof config, CHL_BACKEND_CPU, 0, num_threads, problem->exact};
  chl_loss *loss;
  assert_ok(chl_loss_new(&loss, &problem->den, problem->pdfs, &config));
  const chl_batch_shape shape = chl_batch_get_shape(problem->batch);
  size_t size;
  const chl_status status = chl_loss_workspace_size(&size, loss, &problem->options, &shape);
  chl_loss_free(loss);
  return status == CHL_OK ? size : SIZE_MAX;
}

// The longest sequence fails, so that its block's backward pass starts inside a segment.
static void checkpoints_change_no_bits_and_suit_any_thread_count(UNUSED_STATE) {
  loss_case problem = chain_case(500, 16, 40, 45, true);
  add_random_numerators(&problem, 1, 64, false);
  draw_outputs(&problem, 2);
  output_row(&problem, 40, 63)[0] = NAN;
  loss_answer unlimited = solve(&problem, CHL_BACKEND_CPU, 1);
  int limits_kept = 0;
  for (size_t limit = 2 * unlimited.workspace_size;; limit = limit / 5 * 4, limits_kept++) {
    problem.options.memory_limit = limit;
    if (workspace_size(&problem, 1) == SIZE_MAX) break;
    loss_answer limited = solve(&problem, CHL_BACKEND_CPU, 8);
    assert_true(limited.workspace_size <= limit);
    assert_same_bits(&unlimited, &limited);
    clear_answer(&limited);
  }
  assert_true(limits_kept >= 6);
  clear_answer(&unlimited);
  clear_loss_case(&problem);
}

// On these outputs floats lose both sequences, which are redone within the least memory allowed.
static void redoing_in_float64_keeps_to_the_limit(UNUSED_STATE) {
  loss_case problem = chain_case(300, 16, 1, 30, false);
  add_numerator(&problem, random_ctc_graph(&problem.random, 12, 16), 30, 1, NULL);
  make_exact(&problem);
  draw_outputs(&problem, 300);
  loss_answer wanted = solve(&problem, CHL_BACKEND_REFERENCE, 1);
  problem.options.memory_limit = 1000;
  while (workspace_size(&problem, 2) == SIZE_MAX) problem.options.memory_limit *= 2;
  for (uint64_t step = problem.options.memory_limit / 4; step > 16; step /= 2) {
    problem.options.memory_limit -= step;
    if (workspace_size(&problem, 2) == SIZE_MAX) problem.options.memory_limit += step;
  }
  loss_answer got = solve(&problem, CHL_BACKEND_CPU, 2);
  assert_int_equal(got.results.data[1].status, CHL_SEQUENCE_OK);
  assert_memory_equal(got.results.data, wanted.results.data, 2 * sizeof *got.results.data);
  for (size_t i = 0; i < wanted.derivative.size; i++) {
    assert_near(got.derivative.data[i], wanted.derivative.data[i], FLT_MIN);  // Flushed to zero.
  }
  clear_answer(&got);
  clear_answer(&wanted);
  clear_loss_case(&problem);
}

static void the_workspace_is_within_all_alphas_and_the_outputs(UNUSED_STATE) {
  enum { STATES = 2000, OUTPUTS = 1000, FRAMES = 50 };
  loss_case problem = chain_case(STATES, OUTPUTS, 1, FRAMES, false);
  for (size_t sequences = 1; sequences <= 20; sequences++) {
    const size_t plain = sequences * ((FRAMES + 1) * STATES + FRAMES * OUTPUTS) * sizeof(float);
    for (int32_t threads = 1; threads <= 4; threads *= 2) {
      assert_in_range(workspace_size(&problem, threads), 1, plain);
    }
    add_random_numerators(&problem, 1, FRAMES, false);
  }
  clear_loss_case(&problem);
}

// Going back, each of the many weak arcs from state 0 adds too little to change a float sum.
static void rounding_does_not_build_up_over_frames(UNUSED_STATE) {
  enum { WEAK_ARCS = 100, FRAMES = 3000 };
  chl_builder builder = {0};
  chl_builder_ensure_states(&builder, WEAK_ARCS + 1);
  chl_builder_add_arc(&builder, 0, (chl_arc){1, 1, 0, chl_tropical(0)});
  for (int32_t s = 1; s <= WEAK_ARCS; s++) {
    chl_builder_add_arc(&builder, 0, (chl_arc){1, 1, s, chl_tropical(18)});
    chl_builder_add_arc(&builder, s, (chl_arc){1, 1, 0, chl_tropical((float)s / 1000)});
  }
  chl_fst den = {0};
  assert_ok(chl_builder_finish(&den, &builder));
  loss_case problem = new_loss_case(den, 1, 1);
  add_numerator(&problem, random_looped_graph(&problem.random, 300, 1), FRAMES, 1, NULL);
  draw_outputs(&problem, 1);
  // With one pdf, both posteriors are one.
  loss_answer answer = solve(&problem, CHL_BACKEND_CPU, 1);
  for (size_t t = 0; t < FRAMES; t++) {
    assert_near(answer.xent.data[t], 1, 1e-5);
    assert_near(answer.derivative.data[t], 0, 1e-5);
  }
  clear_answer(&answer);
  clear_loss_case(&problem);
}

// Both posteriors of the right pdf are within 1e-4 of one, where floats are 6e-8 apart.
static void a_good_fit_keeps_the_digits_of_its_small_derivative(UNUSED_STATE) {
  enum { OUTPUTS = 7, FRAMES = 20 };
  chl_builder builder = {0};
  chl_builder_ensure_states(&builder, 2);
  for (int32_t arc = 0; arc < 2 * OUTPUTS; arc++) {
    const int32_t label = 1 + arc / 2;
    chl_builder_add_arc(&builder, arc % 2, (chl_arc){label, label, 1 - arc % 2, chl_tropical(2)});
  }
  chl_fst den = {0}, path = {0};
  assert_ok(chl_builder_finish(&den, &builder));
  chl_builder_ensure_states(&builder, FRAMES + 1);
  chl_builder_set_final(&builder, FRAMES, CHL_WEIGHT_ONE);
  for (int32_t t = 0; t < FRAMES; t++) {
    const int32_t label = 1 + t % OUTPUTS;
    chl_builder_add_arc(&builder, t, (chl_arc){label, label, t + 1, CHL_WEIGHT_ONE});
  }
  assert_ok(chl_builder_finish(&path, &builder));
  loss_case problem = new_loss_case(den, OUTPUTS, 1);
  add_numerator(&problem, path, FRAMES, 1, NULL);
  draw_outputs(&problem, 0.5f);
  for (int32_t t = 0; t < FRAMES; t++) output_row(&problem, 0, t)[t % OUTPUTS] += 13;
  loss_answer got = solve(&problem, CHL_BACKEND_CPU, 1);
  loss_answer wanted = solve(&problem, CHL_BACKEND_REFERENCE, 1);
  for (size_t i = 0; i < wanted.derivative.size; i++) {
    assert_near(got.derivative.data[i] / wanted.derivative.data[i], 1, 1e-5);
  }
  clear_answer(&got);
  clear_answer(&wanted);
  clear_loss_case(&problem);
}

static void huge_outputs_are_still_finite(UNUSED_STATE) {
  loss_case problem = chain_case(20, 5, 2, 3, false);
  problem.options.l2_regularize = 1e-3f;
  output_row(&problem, 1, 2)[4] = -1e25f;
  loss_answer got = solve(&problem, CHL_BACKEND_CPU, 1);
  loss_answer wanted = solve(&problem, CHL_BACKEND_REFERENCE, 1);
  assert_int_equal(got.results.data[1].status, CHL_SEQUENCE_OK);
  assert_near(got.results.data[1].l2_term / wanted.results.data[1].l2_term, 1, 1e-6);
  clear_answer(&got);
  clear_answer(&wanted);
  clear_loss_case(&problem);
}

static void open_runner(chl_runner *runner, const loss_case *problem) {
  const chl_loss_config config = {sizeof config, CHL_BACKEND_CPU, 0, 1, false};
  assert_ok(chl_runner_open(runner, &problem->den, problem->pdfs, &config));
  assert_ok(chl_runner_prepare(runner, &problem->options, problem->batch, &problem->layout));
  memcpy(runner->outputs.data, problem->outputs.data, problem->outputs.size * sizeof(float));
}

static void the_callers_float_mode_is_ignored_and_restored(UNUSED_STATE) {
  loss_case problem = chain_case(50, 9, 3, 4, false);
  loss_answer wanted = solve(&problem, CHL_BACKEND_CPU, 1);
  chl_runner runner = {0};
  open_runner(&runner, &problem);
  fesetround(FE_UPWARD);
  const chl_status status = chl_runner_run(&runner);
  volatile float smallest = FLT_MIN, one = 1;
  volatile const bool keeps_denormals = smallest / 4 > 0, rounds_up = one + smallest > 1;
  fesetround(FE_TONEAREST);
  assert_ok(status);
  assert_true(keeps_denormals && rounds_up);
  assert_memory_equal(runner.derivative.data, wanted.derivative.data,
                      wanted.derivative.size * sizeof(float));
  chl_runner_close(&runner);
  clear_answer(&wanted);
  clear_loss_case(&problem);
}

// Only the pages that hold rows are ever touched.
static void rows_may_be_billions_of_elements_apart(UNUSED_STATE) {
  enum { SEQUENCES = 2, FRAMES = 2, OUTPUTS = 9 };
  const int64_t stride = (1LL << 31) + 5;
  const size_t size = SEQUENCES * FRAMES * (size_t)stride * sizeof(float);
  float *space =
      mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (space == MAP_FAILED) skip();
  loss_case problem = chain_case(50, OUTPUTS, SEQUENCES, FRAMES, false);
  loss_answer wanted = solve(&problem, CHL_BACKEND_CPU, 1);
  chl_runner runner = {0};
  open_runner(&runner, &problem);
  chl_loss_call call = runner.call;
  call.outputs = (chl_tensor){space, CHL_FLOAT32, FRAMES * stride, stride};
  call.derivative = (chl_tensor){space + OUTPUTS, CHL_FLOAT32, FRAMES * stride, stride};
  for (int i = 0; i < SEQUENCES * FRAMES; i++) {
    memcpy(space + i * stride, problem.outputs.data + i * OUTPUTS, OUTPUTS * sizeof(float));
  }
  assert_ok(chl_loss_compute(runner.loss, &problem.options, &call));
  for (int i = 0; i < SEQUENCES * FRAMES; i++) {
    assert_memory_equal(space + i * stride + OUTPUTS, wanted.derivative.data + i * OUTPUTS,
                        OUTPUTS * sizeof(float));
  }
  munmap(space, size);
  chl_runner_close(&runner);
  clear_answer(&wanted);
  clear_loss_case(&problem);
}

static bool always_stop(void *context) {
  (void)context;
  return true;
}

static void a_call_can_be_interrupted(UNUSED_STATE) {
  loss_case problem = chain_case(50, 9, 1, 4, false);
  const int32_t backends[] = {CHL_BACKEND_CPU, CHL_BACKEND_REFERENCE};
  for (size_t i = 0; i < CHL_COUNT(backends); i++) {
    const chl_loss_config config = {.size = sizeof config, .backend = backends[i]};
    chl_runner runner;
    assert_ok(chl_runner_open(&runner, &problem.den, problem.pdfs, &config));
    assert_ok(chl_runner_prepare(&runner, &problem.options, problem.batch, &problem.layout));
    memcpy(runner.outputs.data, problem.outputs.data, problem.outputs.size * sizeof(float));
    chl_set_interrupt_check(always_stop, NULL);
    const chl_status status = chl_runner_run(&runner);
    chl_set_interrupt_check(NULL, NULL);
    assert_fails(status, CHL_INTERRUPTED, "interrupted");
    assert_ok(chl_runner_run(&runner));
    chl_runner_close(&runner);
  }
  clear_loss_case(&problem);
}

// Two pairs of rows share seven entries each, and the fifth row shares only columns.
static void hubs_take_the_entries_that_rows_share(UNUSED_STATE) {
  enum { ROWS = 8, LENGTH = 7, FULL_ROWS = 5 };
  size_t begin[ROWS + 1] = {0};
  chl_sparse_entry entries[FULL_ROWS * LENGTH];
  for (int32_t row = 0; row < ROWS; row++) {
    begin[row + 1] = (size_t)CHL_MIN(row + 1, FULL_ROWS) * LENGTH;
    const int32_t pair = row / 2;
    for (int32_t i = 0; row < FULL_ROWS && i < LENGTH; i++) {
      entries[row * LENGTH + i] = (chl_sparse_entry){i, (float)(10 * pair + i + 1)};
    }
  }
  chl_arena arena = {0};
  chl_sparse out;
  assert_ok(chl_add_hubs(&out, &(chl_sparse){ROWS, ROWS, begin, entries}, ROWS, &arena));
  assert_int_equal(out.num_rows, ROWS + 2);
  for (int32_t row = 0; row < FULL_ROWS; row++) {
    const chl_sparse_entry first = out.entries[out.begin[row]];
    assert_int_equal(chl_sparse_length(&out, row), row < 4 ? 1 : LENGTH);
    assert_memory_equal(out.entries + out.begin[row < 4 ? first.column : row], entries + begin[row],
                        LENGTH * sizeof *entries);
  }
  chl_arena_clear(&arena);
}

static void the_variable_chooses_the_instruction_set(UNUSED_STATE) {
  const chl_isa *chosen;
  setenv(CHL_ISA_VARIABLE, "mmx", 1);
  assert_fails(chl_isa_choose(&chosen), CHL_UNSUPPORTED,
               "'mmx', but this processor runs only: base");
  unsetenv(CHL_ISA_VARIABLE);
  assert_ok(chl_isa_choose(&chosen));
  assert_true(chosen >= isa);
  setenv(CHL_ISA_VARIABLE, isa->name, 1);
  assert_ok(chl_isa_choose(&chosen));
  assert_ptr_equal(chosen, isa);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(exp_keeps_its_bound),
      cmocka_unit_test(every_narrow_value_is_read_exactly),
      cmocka_unit_test(narrow_values_are_rounded_to_nearest_even),
      cmocka_unit_test(the_log_table_keeps_its_bound),
      cmocka_unit_test(every_width_gives_the_same_bits),
      cmocka_unit_test(checkpoints_change_no_bits_and_suit_any_thread_count),
      cmocka_unit_test(redoing_in_float64_keeps_to_the_limit),
      cmocka_unit_test(the_workspace_is_within_all_alphas_and_the_outputs),
      cmocka_unit_test(rounding_does_not_build_up_over_frames),
      cmocka_unit_test(a_good_fit_keeps_the_digits_of_its_small_derivative),
      cmocka_unit_test(huge_outputs_are_still_finite),
      cmocka_unit_test(the_callers_float_mode_is_ignored_and_restored),
      cmocka_unit_test(rows_may_be_billions_of_elements_apart),
      cmocka_unit_test(a_call_can_be_interrupted),
      cmocka_unit_test(hubs_take_the_entries_that_rows_share),
      cmocka_unit_test(the_variable_chooses_the_instruction_set),
  };
  int failures = 0;
  for (isa = chl_isas; isa->name != NULL; isa++) {
    printf("Instruction set %s%s\n", isa->name, isa->runs_here() ? "" : ": not on this processor");
    if (!isa->runs_here()) continue;
    setenv(CHL_ISA_VARIABLE, isa->name, 1);
    failures += cmocka_run_group_tests_name(isa->name, tests, NULL, NULL);
  }
  return failures != 0;
}
