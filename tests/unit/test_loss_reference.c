// The reference back end against the definitions: enumerated paths and finite differences.
#include "base/log_math.h"
#include "chain/initial_probs.h"
#include "fst/builder.h"
#include "loss/sequence.h"
#include "support/check.h"
#include "support/loss_case.h"

enum { PDFS = 4, FRAMES = 4, STATES = 5 };

static double numerator_paths(const loss_case *problem, const chl_fst *graph, int32_t state,
                              int32_t t) {
  double sum = t == FRAMES ? exp(-(double)graph->final[state].graph) : 0;
  for (const chl_arc *arc = chl_arcs_begin(graph, state); arc != chl_arcs_end(graph, state);
       arc++) {
    const double prob = exp(-(double)arc->weight.graph);
    if (arc->ilabel == CHL_EPSILON) {
      sum += prob * numerator_paths(problem, graph, arc->next, t);
    } else if (t < FRAMES) {
      sum += prob * exp((double)output_row(problem, 0, t)[arc->ilabel - 1]) *
             numerator_paths(problem, graph, arc->next, t + 1);
    }
  }
  return sum;
}

// At each time a path may jump once, to any state, before it takes an arc or ends.
static double denominator_paths(const loss_case *problem, const float *initial, int32_t state,
                                int32_t t, bool may_jump) {
  const chl_fst *graph = &problem->den;
  double sum = t == FRAMES;
  for (int32_t to = 0; may_jump && to < graph->num_states; to++) {
    sum += (double)problem->options.leaky_hmm_coefficient * initial[to] *
           denominator_paths(problem, initial, to, t, false);
  }
  for (const chl_arc *arc = chl_arcs_begin(graph, state);
       t < FRAMES && arc != chl_arcs_end(graph, state); arc++) {
    const double y = chl_clamp_output(output_row(problem, 0, t)[arc->ilabel - 1]);
    sum += exp(y - arc->weight.graph) * denominator_paths(problem, initial, arc->next, t + 1, true);
  }
  return sum;
}

static void objective_equals_the_sum_over_paths(UNUSED_STATE) {
  for (uint64_t seed = 0; seed < 60; seed++) {
    chl_random random = {seed};
    loss_case problem = new_loss_case(random_wild_graph(&random, STATES, 2, PDFS), PDFS, seed);
    chl_fst numerator = seed % 3 == 0
                            ? random_looped_graph(&random, 3, PDFS)
                            : random_layered_graph(&random, FRAMES, 3, PDFS, seed % 3 == 1);
    assert_ok(chl_batch_add_graph(problem.batch, &numerator, FRAMES, 0.75f, NULL));
    draw_outputs(&problem, seed % 4 == 0 ? 25 : 2);
    float initial[STATES];
    assert_ok(chl_initial_probs(initial, &problem.den));
    double denominator = 0;
    for (int32_t s = 0; s < STATES; s++) {
      denominator += initial[s] * denominator_paths(&problem, initial, s, 0, true);
    }
    const double wanted = 0.75 * log(numerator_paths(&problem, &numerator, 0, 0) / denominator);
    loss_answer answer = solve(&problem, CHL_BACKEND_REFERENCE, 1);
    assert_near(answer.results.data[0].objective, wanted, 2e-6);
    assert_near(answer.results.data[0].weight, 0.75 * FRAMES, 0);
    clear_answer(&answer);
    chl_fst_clear(&numerator);
    clear_loss_case(&problem);
  }
}

// The logarithm of the sum over the paths from `state` at time t to a final state.
static double exact_paths(const loss_case *problem, const chl_fst *graph, int32_t state,
                          int32_t t) {
  if (t == FRAMES) return -graph->final[state].graph;
  double sum = -INFINITY;
  for (const chl_arc *arc = chl_arcs_begin(graph, state); arc != chl_arcs_end(graph, state);
       arc++) {
    const double score = (double)output_row(problem, 0, t)[arc->ilabel - 1] - arc->weight.graph;
    sum = chl_log_add(sum, score + exact_paths(problem, graph, arc->next, t + 1));
  }
  return sum;
}

// The largest outputs are far beyond the range of exp in float64.
static void exact_objective_equals_the_sum_over_paths(UNUSED_STATE) {
  const float deviations[] = {2, 25, 90, 3000};
  for (uint64_t seed = 0; seed < 80; seed++) {
    chl_random random = {seed};
    loss_case problem = new_loss_case(random_wild_graph(&random, STATES, 2, PDFS), PDFS, seed);
    make_exact(&problem);
    problem.den.start = (int32_t)(seed % 3);
    problem.options.out_of_range_regularize = 0.01f;
    chl_fst numerator = random_looped_graph(&random, 3, PDFS);
    assert_ok(chl_batch_add_graph(problem.batch, &numerator, FRAMES, 1, NULL));
    draw_outputs(&problem, deviations[seed % 4]);
    const double wanted = exact_paths(&problem, &numerator, 0, 0) -
                          exact_paths(&problem, &problem.den, problem.den.start, 0);
    const int32_t backends[] = {CHL_BACKEND_REFERENCE, CHL_BACKEND_CPU};
    for (size_t i = 0; i < 2; i++) {
      loss_answer answer = solve(&problem, backends[i], 1);
      const chl_sequence_result *result = &answer.results.data[0];
      assert_int_equal(result->status, isfinite(wanted) ? CHL_SEQUENCE_OK : CHL_SEQUENCE_NO_PATH);
      if (isfinite(wanted)) assert_near(result->objective, wanted, i == 0 ? 1e-6 : 1e-5 * FRAMES);
      assert_near(result->out_of_range_term, 0, 0);
      clear_answer(&answer);
    }
    chl_fst_clear(&numerator);
    clear_loss_case(&problem);
  }
}

static double total_with(loss_case *problem, size_t index, float change) {
  problem->outputs.data[index] += change;
  loss_answer answer = solve(problem, CHL_BACKEND_REFERENCE, 1);
  problem->outputs.data[index] -= change;
  double total = 0;
  for (size_t n = 0; n < answer.results.size; n++) {
    const chl_sequence_result *result = &answer.results.data[n];
    total += result->objective + result->l2_term + result->out_of_range_term;
  }
  clear_answer(&answer);
  return total;
}

static void derivative_equals_finite_differences(UNUSED_STATE) {
  const float step = 0x1p-10f;
  for (uint64_t seed = 0; seed < 8; seed++) {
    chl_random random = {seed};
    loss_case problem = new_loss_case(random_wild_graph(&random, 7, 3, PDFS), PDFS, seed);
    if (seed >= 4) make_exact(&problem);
    problem.options.l2_regularize = 0.05f;
    problem.options.out_of_range_regularize = 0.01f;
    add_random_numerators(&problem, 4, 6, true);
    draw_outputs(&problem, 2);
    // On this grid the steps are exact. Far below the clamp only the penalties have a slope.
    for (size_t i = 0; i < problem.outputs.size; i++) {
      problem.outputs.data[i] = i % 17 == 0 ? -33 : roundf(problem.outputs.data[i] * 64) / 64;
    }
    loss_answer answer = solve(&problem, CHL_BACKEND_REFERENCE, 1);
    for (size_t i = 0; i < problem.outputs.size; i++) {
      const double slope =
          (total_with(&problem, i, step) - total_with(&problem, i, -step)) / (2 * step);
      assert_near(answer.derivative.data[i], slope, 1e-6);
    }
    clear_answer(&answer);
    clear_loss_case(&problem);
  }
}

static void derivative_weights_scale_frames_but_not_the_objective(UNUSED_STATE) {
  const float weights[FRAMES] = {1, 0, 0.5f, 2};
  chl_random random = {1};
  loss_case problem = new_loss_case(random_wild_graph(&random, STATES, 2, PDFS), PDFS, 1);
  chl_fst numerator = random_looped_graph(&random, 3, PDFS);
  assert_ok(chl_batch_add_graph(problem.batch, &numerator, FRAMES, 1, NULL));
  add_numerator(&problem, numerator, FRAMES, 1, weights);
  draw_outputs(&problem, 2);
  memcpy(output_row(&problem, 1, 0), output_row(&problem, 0, 0), sizeof(float) * FRAMES * PDFS);
  loss_answer answer = solve(&problem, CHL_BACKEND_REFERENCE, 1);
  assert_near(answer.results.data[1].objective, answer.results.data[0].objective, 0);
  for (int t = 0; t < FRAMES; t++) {
    double posterior_sum = 0;
    for (int i = t * PDFS; i < (t + 1) * PDFS; i++) {
      assert_near(answer.derivative.data[FRAMES * PDFS + i], weights[t] * answer.derivative.data[i],
                  0);
      posterior_sum += answer.xent.data[FRAMES * PDFS + i];
    }
    assert_near(posterior_sum, weights[t], 1e-6);
  }
  clear_answer(&answer);
  clear_loss_case(&problem);
}

static chl_fst one_arc(int32_t label, int32_t next, float cost) {
  chl_builder builder = {0};
  chl_builder_ensure_states(&builder, 2);
  chl_builder_add_arc(&builder, 0, (chl_arc){label, label, next, chl_tropical(cost)});
  chl_fst fst = {0};
  assert_ok(chl_builder_finish(&fst, &builder));
  return fst;
}

static void bad_graphs_are_refused(UNUSED_STATE) {
  const chl_loss_config config = {.size = sizeof config, .backend = CHL_BACKEND_REFERENCE};
  struct {
    chl_fst graph;
    const char *as_denominator, *as_numerator;
  } cases[] = {
      {one_arc(PDFS + 1, 1, 0), "label 5 is outside 1 to 4", "label 5, but there are 4 pdfs"},
      {one_arc(CHL_EPSILON, 0, 0), "normalization.fst", "cycle of epsilon"},
      {one_arc(1, 1, NAN), "cost nan", "cost nan"},
  };
  chl_batch *batch;
  assert_ok(chl_batch_new(&batch, PDFS));
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    chl_loss *loss;
    assert_fails(chl_loss_new(&loss, &cases[i].graph, PDFS, &config), CHL_INVALID,
                 cases[i].as_denominator);
    assert_null(loss);
    assert_fails(chl_batch_add_graph(batch, &cases[i].graph, 1, 1, NULL), CHL_INVALID,
                 cases[i].as_numerator);
    assert_int_equal(chl_batch_get_shape(batch).sequences, 0);
    chl_fst_clear(&cases[i].graph);
  }
  chl_batch_free(batch);
}

static void bad_exact_graphs_are_refused(UNUSED_STATE) {
  const chl_loss_config config = {.size = sizeof config, .backend = CHL_BACKEND_CPU, .exact = true};
  const struct {
    float cost, final_cost;
    const char *message;
  } cases[] = {{0, INFINITY, "needs a final state"},
               {81, 0, "an arc from state 0 of the denominator graph: cost 81 is over 80"},
               {0, NAN, "final state 1 of the denominator graph: cost nan"}};
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    chl_fst graph = one_arc(1, 1, cases[i].cost);
    graph.final[1].graph = cases[i].final_cost;
    chl_loss *loss;
    assert_fails(chl_loss_new(&loss, &graph, PDFS, &config), CHL_INVALID, cases[i].message);
    chl_fst_clear(&graph);
  }
}

static void bad_calls_are_refused(UNUSED_STATE) {
  chl_random random = {1};
  loss_case problem = new_loss_case(random_wild_graph(&random, STATES, 2, PDFS), PDFS, 1);
  add_random_numerators(&problem, 2, FRAMES, false);
  const chl_loss_config config = {.size = sizeof config, .backend = CHL_BACKEND_REFERENCE};
  chl_runner runner;
  assert_ok(chl_runner_open(&runner, &problem.den, PDFS, &config));
  assert_ok(chl_runner_prepare(&runner, &problem.options, problem.batch, &problem.layout));
  chl_loss_call call = runner.call;
  call.workspace_size--;
  assert_fails(chl_loss_compute(runner.loss, &problem.options, &call), CHL_INVALID, "are needed");
  call = runner.call;
  call.derivative.sequence_stride = PDFS;
  assert_fails(chl_loss_compute(runner.loss, &problem.options, &call), CHL_INVALID, "overlap");
  call.size = 0;
  assert_fails(chl_loss_compute(runner.loss, &problem.options, &call), CHL_INVALID, "size field");
  problem.options.memory_limit = 100;
  assert_fails(chl_loss_compute(runner.loss, &problem.options, &runner.call), CHL_LIMIT,
               "at least");
  chl_runner_close(&runner);
  clear_loss_case(&problem);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(objective_equals_the_sum_over_paths),
      cmocka_unit_test(exact_objective_equals_the_sum_over_paths),
      cmocka_unit_test(derivative_equals_finite_differences),
      cmocka_unit_test(derivative_weights_scale_frames_but_not_the_objective),
      cmocka_unit_test(bad_graphs_are_refused),
      cmocka_unit_test(bad_exact_graphs_are_refused),
      cmocka_unit_test(bad_calls_are_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
