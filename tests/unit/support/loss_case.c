#include "support/loss_case.h"

#include "base/log_math.h"
#include "base/macros.h"
#include "base/tensor.h"
#include "fst/builder.h"
#include "gpu/stream.h"
#include "support/check.h"

static int32_t below(chl_random *random, int32_t bound) {
  return (int32_t)chl_random_below(random, (uint64_t)bound);
}

static chl_weight random_weight(chl_random *random) {
  return chl_tropical((float)(3 * chl_random_uniform(random)));
}

static void add_arc(chl_builder *builder, chl_random *random, int32_t from, int32_t to,
                    int32_t label) {
  chl_builder_ensure_states(builder, CHL_MAX(from, to) + 1);
  chl_builder_add_arc(builder, from, (chl_arc){label, label, to, random_weight(random)});
}

static chl_fst finish(chl_builder *builder) {
  chl_fst fst = {0};
  assert_ok(chl_builder_finish(&fst, builder));
  return fst;
}

chl_fst random_chain_graph(chl_random *random, int32_t states, int32_t fan_out, int32_t pdfs) {
  chl_builder builder = {0};
  for (int32_t state = 0; state < states; state++) {
    add_arc(&builder, random, state, state, 1 + (state / 4 * 2 + 1) % pdfs);
    // Neighbours share destinations, as states with a common history do.
    const int32_t first = (int32_t)((int64_t)(state / 8) * 7919 % states);
    for (int32_t n = below(random, 2 * fan_out); n >= 0; n--) {
      const int32_t to =
          n == 0 ? below(random, states) : (first + below(random, 3 * fan_out)) % states;
      const int32_t pdf = below(random, 50) == 0 ? below(random, pdfs) : to / 4 * 2 % pdfs;
      add_arc(&builder, random, state, to, 1 + pdf);
    }
  }
  return finish(&builder);
}

chl_fst random_wild_graph(chl_random *random, int32_t states, int32_t fan_out, int32_t pdfs) {
  chl_builder builder = {0};
  chl_builder_ensure_states(&builder, states);
  add_arc(&builder, random, 0, 0, 1);
  for (int32_t state = 0; state < states; state++) {
    if (below(random, 3) == 0) chl_builder_set_final(&builder, state, random_weight(random));
    for (int32_t n = state % 5 == 4 ? 0 : fan_out; n > 0; n--) {
      const int32_t to = below(random, CHL_MAX(states - 1, 1));
      add_arc(&builder, random, state, to, 1 + below(random, pdfs));
    }
  }
  return finish(&builder);
}

chl_fst random_layered_graph(chl_random *random, int32_t frames, int32_t width, int32_t pdfs,
                             bool epsilons) {
  chl_builder builder = {0};
  int32_t begin = 0, end = 1;
  for (int32_t t = -(int32_t)epsilons; t < frames + epsilons; t++) {
    const int32_t count = 1 + below(random, width);
    for (int32_t state = begin; state < end; state++) {
      for (int32_t n = below(random, 3); n >= 0; n--) {
        const int32_t label = t < 0 || t == frames ? CHL_EPSILON : 1 + below(random, pdfs);
        add_arc(&builder, random, state, end + below(random, count), label);
      }
    }
    begin = end;
    end += count;
  }
  chl_builder_ensure_states(&builder, end);
  for (; begin < end; begin++) chl_builder_set_final(&builder, begin, random_weight(random));
  return finish(&builder);
}

chl_fst random_looped_graph(chl_random *random, int32_t states, int32_t pdfs) {
  chl_builder builder = {0};
  for (int32_t state = 0; state < states; state++) {
    add_arc(&builder, random, state, state, 1 + below(random, pdfs));
    for (int32_t n = below(random, 2); n >= 0 && state + 1 < states; n--) {
      add_arc(&builder, random, state, state + 1, 1 + below(random, pdfs));
    }
  }
  chl_builder_set_final(&builder, states - 1, random_weight(random));
  return finish(&builder);
}

// State 2 i is the blank before label i, which is state 2 i + 1.
chl_fst random_ctc_graph(chl_random *random, int32_t labels, int32_t pdfs) {
  chl_builder builder = {0};
  for (int32_t i = 0, previous = 0; i <= labels; i++) {
    add_arc(&builder, random, 2 * i, 2 * i, 1);
    if (i > 0) add_arc(&builder, random, 2 * i - 1, 2 * i, 1);
    if (i == labels) break;
    const int32_t label = 2 + below(random, pdfs - 1);
    add_arc(&builder, random, 2 * i, 2 * i + 1, label);
    add_arc(&builder, random, 2 * i + 1, 2 * i + 1, label);
    if (i > 0 && label != previous) add_arc(&builder, random, 2 * i - 1, 2 * i + 1, label);
    previous = label;
  }
  chl_builder_set_final(&builder, 2 * labels - 1, random_weight(random));
  chl_builder_set_final(&builder, 2 * labels, random_weight(random));
  return finish(&builder);
}

chl_fst random_word_graph(chl_random *random, int32_t words, int32_t pdfs) {
  enum { MOST_ENDS = 4 };
  chl_builder builder = {0};
  int32_t ends[MOST_ENDS] = {0}, num_ends = 1, num_states = 1;
  for (int32_t word = 0; word < words; word++) {
    int32_t next_ends[MOST_ENDS], count = 0;
    for (int32_t variants = 1 + below(random, 4) / 3 * 2; count < variants; count++) {
      for (int32_t i = 0, phones = 2 + below(random, 4); i < phones; i++, num_states++) {
        const int32_t label = 1 + 2 * below(random, pdfs / 2);
        for (int32_t e = 0; e < (i == 0 ? num_ends : 1); e++) {
          add_arc(&builder, random, i == 0 ? ends[e] : num_states - 1, num_states, label);
        }
        add_arc(&builder, random, num_states, num_states, label + 1);
      }
      next_ends[count] = num_states - 1;
    }
    for (int32_t e = 0; e < count; e++) add_arc(&builder, random, next_ends[e], num_states, 1);
    add_arc(&builder, random, num_states, num_states, 2);
    next_ends[count] = num_states++;
    num_ends = count + 1;
    memcpy(ends, next_ends, (size_t)num_ends * sizeof *ends);
  }
  for (int32_t e = 0; e < num_ends; e++) {
    chl_builder_set_final(&builder, ends[e], random_weight(random));
  }
  return finish(&builder);
}

loss_case new_loss_case(chl_fst den, int32_t pdfs, uint64_t seed) {
  loss_case problem = {.random = {seed}, .den = den, .pdfs = pdfs};
  problem.options =
      (chl_loss_options){.size = sizeof problem.options, .leaky_hmm_coefficient = 0.1f};
  problem.layout = (chl_runner_layout){.derivative = true, .xent_derivative = true};
  assert_ok(chl_batch_new(&problem.batch, pdfs));
  return problem;
}

void clear_loss_case(loss_case *problem) {
  chl_fst_clear(&problem->den);
  chl_batch_free(problem->batch);
  chl_vec_clear(&problem->outputs);
}

void make_exact(loss_case *problem) {
  problem->exact = true;
  for (int32_t state = 0; state < problem->den.num_states; state++) {
    if (state % 2 == 0) problem->den.final[state] = random_weight(&problem->random);
  }
}

void add_numerator(loss_case *problem, chl_fst numerator, int32_t frames, float weight,
                   const float *deriv_weights) {
  assert_ok(chl_batch_add_graph(problem->batch, &numerator, frames, weight, deriv_weights));
  chl_fst_clear(&numerator);
}

void add_random_numerators(loss_case *problem, int32_t count, int32_t frames, bool ragged) {
  chl_random *random = &problem->random;
  chl_floats deriv_weights = {0};
  for (int32_t t = 0; t < frames; t++) {
    assert_ok(chl_vec_push(&deriv_weights, t == 1 ? 0 : (float)chl_random_uniform(random)));
  }
  for (int32_t n = 0; n < count; n++) {
    const int32_t length = ragged && n != count / 2 ? 1 + below(random, frames) : frames;
    const chl_fst graph =
        n % 3 == 1 ? random_looped_graph(random, 1 + below(random, length), problem->pdfs)
                   : random_layered_graph(random, length, 4, problem->pdfs, n % 3 == 2);
    add_numerator(problem, graph, length, n % 4 == 3 ? 0.5f : 1,
                  n % 5 == 4 ? deriv_weights.data : NULL);
  }
  chl_vec_clear(&deriv_weights);
}

void draw_outputs(loss_case *problem, float deviation) {
  const chl_batch_shape shape = chl_batch_get_shape(problem->batch);
  const size_t count = (size_t)shape.sequences * (size_t)shape.frames * (size_t)problem->pdfs;
  assert_ok(chl_vec_resize(&problem->outputs, count));
  for (size_t i = 0; i < count; i++) {
    union {
      float single;
      uint16_t half;
    } element;
    chl_element_set(&element, problem->layout.type, 0,
                    deviation * (float)chl_random_normal(&problem->random));
    problem->outputs.data[i] = chl_element_get(&element, problem->layout.type, 0);
  }
}

void normalise_outputs(loss_case *problem) {
  for (size_t first = 0; first < problem->outputs.size; first += (size_t)problem->pdfs) {
    float *row = problem->outputs.data + first;
    double total = -INFINITY;
    for (int32_t pdf = 0; pdf < problem->pdfs; pdf++) total = chl_log_add(total, row[pdf]);
    for (int32_t pdf = 0; pdf < problem->pdfs; pdf++) row[pdf] -= (float)total;
  }
}

float *output_row(const loss_case *problem, int32_t sequence, int32_t frame) {
  const size_t frames = (size_t)chl_batch_get_shape(problem->batch).frames;
  return problem->outputs.data +
         ((size_t)sequence * frames + (size_t)frame) * (size_t)problem->pdfs;
}

static void copy_tensor(float *values, const chl_tensor *tensor, const chl_runner *runner,
                        bool into_tensor) {
  for (int32_t n = 0; n < runner->call.shape.sequences; n++) {
    for (int32_t t = 0; t < runner->call.shape.frames; t++, values += runner->num_pdfs) {
      void *row = chl_tensor_row(tensor, n, t);
      for (size_t pdf = 0; pdf < (size_t)runner->num_pdfs; pdf++) {
        if (into_tensor) chl_element_set(row, tensor->type, pdf, values[pdf]);
        if (!into_tensor) values[pdf] = chl_element_get(row, tensor->type, pdf);
      }
    }
  }
}

static void poison(chl_runner *runner, int index) {
  const chl_mirror *array = &runner->arrays[index];
  if (array->device.data != NULL) {
    assert_ok(chl_gpu_fill(array->device.data, 0xff, array->size, runner->call.stream));
  } else if (array->size > 0) {
    memset(array->host, 0xff, array->size);
  }
}

static void run_poisoned(chl_runner *runner, const int32_t *lengths) {
  const bool on_gpu = runner->gpu.context != NULL;
  chl_gpu_buffer device_lengths = {0};
  if (on_gpu) assert_ok(chl_gpu_enter(&runner->gpu));
  runner->call.lengths = lengths;
  if (on_gpu && lengths != NULL) {
    const size_t size = (size_t)runner->call.shape.sequences * sizeof *lengths;
    assert_ok(chl_gpu_reserve(&device_lengths, &runner->gpu, "test:lengths", size));
    assert_ok(chl_gpu_upload(device_lengths.data, lengths, size, runner->call.stream));
    runner->call.lengths = device_lengths.data;
  }
  poison(runner, CHL_RUNNER_WORKSPACE);
  poison(runner, CHL_RUNNER_DERIVATIVE);
  poison(runner, CHL_RUNNER_XENT);
  assert_ok(chl_runner_send_outputs(runner));
  chl_alloc_fail_at(1);
  const chl_status status = chl_runner_compute(runner);
  assert_int_equal(chl_alloc_fail_at(0), 1);  // Nothing was allocated.
  assert_ok(status);
  assert_ok(chl_runner_fetch_derivatives(runner));
  if (on_gpu) {
    chl_gpu_buffer_clear(&device_lengths);
    chl_gpu_leave();
  }
}

loss_answer solve(const loss_case *problem, int32_t backend, int32_t num_threads) {
  const chl_loss_config config = {.size = sizeof config,
                                  .backend = backend,
                                  .num_threads = num_threads,
                                  .exact = problem->exact};
  chl_runner runner;
  assert_ok(chl_runner_open(&runner, &problem->den, problem->pdfs, &config));
  assert_ok(chl_runner_prepare(&runner, &problem->options, problem->batch, &problem->layout));
  copy_tensor(problem->outputs.data, &runner.outputs, &runner, true);
  run_poisoned(&runner, problem->lengths);

  loss_answer answer = {.workspace_size = runner.call.workspace_size};
  assert_ok(chl_vec_assign(&answer.results, runner.results, (size_t)runner.call.shape.sequences));
  if (problem->layout.derivative) {
    assert_ok(chl_vec_resize(&answer.derivative, problem->outputs.size));
    copy_tensor(answer.derivative.data, &runner.derivative, &runner, false);
  }
  if (problem->layout.xent_derivative) {
    assert_ok(chl_vec_resize(&answer.xent, problem->outputs.size));
    copy_tensor(answer.xent.data, &runner.xent_derivative, &runner, false);
  }
  chl_runner_close(&runner);
  return answer;
}

void clear_answer(loss_answer *answer) {
  chl_vec_clear(&answer->results);
  chl_vec_clear(&answer->derivative);
  chl_vec_clear(&answer->xent);
}
