// The denominator is a ring of states, each left by one arc for every pdf, all equally likely; the
// numerator is a single path. With outputs y, labels l and the leaky-HMM coefficient c, then:
//
//   objective  = sum_t (y(t, l_t) - log mean_p exp y(t, p)) - (frames + 1) log(1 + c)
//   derivative = [p = l_t] - softmax_p y(t, p)
#include "commands/setup/self_check.h"

#include "base/random.h"
#include "base/tensor.h"
#include "fst/builder.h"
#include "loss/runner.h"

enum { STATES = 50, PDFS = 12, SEQUENCES = 5, FRAMES = 9 };

static const float leak = 0.1F;
static const double tolerance = 1e-4;

typedef struct {
  chl_fst graph;
  chl_batch *batch;
  chl_runner runner;
} scratch;

static int32_t pdf_of_path(int32_t sequence, int32_t frame) {
  return (sequence + 5 * frame) % PDFS;
}

static chl_status make_denominator(chl_fst *out) {
  chl_builder builder = {0};
  chl_builder_ensure_states(&builder, STATES);
  for (int32_t state = 0; state < STATES; state++) {
    chl_builder_set_final(&builder, state, CHL_WEIGHT_ONE);
    for (int32_t label = 1; label <= PDFS; label++) {
      const chl_arc arc = {label, label, (state + label) % STATES, chl_tropical(logf(PDFS))};
      chl_builder_add_arc(&builder, state, arc);
    }
  }
  return chl_builder_finish(out, &builder);
}

static chl_status make_numerator(chl_fst *out, int32_t sequence) {
  chl_builder builder = {0};
  chl_builder_ensure_states(&builder, FRAMES + 1);
  chl_builder_set_final(&builder, FRAMES, CHL_WEIGHT_ONE);
  for (int32_t t = 0; t < FRAMES; t++) {
    const int32_t label = pdf_of_path(sequence, t) + 1;
    chl_builder_add_arc(&builder, t, (chl_arc){label, label, t + 1, CHL_WEIGHT_ONE});
  }
  return chl_builder_finish(out, &builder);
}

static chl_status compute(scratch *work) {
  CHL_TRY(chl_batch_new(&work->batch, PDFS));
  for (int32_t n = 0; n < SEQUENCES; n++) {
    CHL_TRY(make_numerator(&work->graph, n));
    CHL_TRY(chl_batch_add_graph(work->batch, &work->graph, FRAMES, 1, NULL));
  }
  const chl_loss_options options = {.size = sizeof options, .leaky_hmm_coefficient = leak};
  const chl_runner_layout layout = {.type = CHL_FLOAT32, .derivative = true};
  CHL_TRY(chl_runner_prepare(&work->runner, &options, work->batch, &layout));
  chl_random random = {1};
  float *outputs = work->runner.outputs.data;
  for (int i = 0; i < SEQUENCES * FRAMES * PDFS; i++)
    outputs[i] = (float)chl_random_normal(&random);
  return chl_runner_run(&work->runner);
}

// Unlike fmax, it keeps a NaN.
static double worse(double a, double b) { return a > b || isnan(a) ? a : b; }

static double sequence_error(const chl_runner *runner, int32_t n) {
  double error = 0, objective = -(FRAMES + 1) * log1p((double)leak);
  for (int32_t t = 0; t < FRAMES; t++) {
    const float *y = chl_tensor_row(&runner->outputs, n, t);
    const float *derivative = chl_tensor_row(&runner->derivative, n, t);
    const int32_t wanted = pdf_of_path(n, t);
    double sum = 0;
    for (int32_t p = 0; p < PDFS; p++) sum += exp((double)y[p]);
    objective += y[wanted] - log(sum / PDFS);
    for (int32_t p = 0; p < PDFS; p++) {
      error = worse(error, fabs(derivative[p] - ((p == wanted) - exp((double)y[p]) / sum)));
    }
  }
  return worse(error, fabs(runner->results[n].objective - objective) / FRAMES);
}

static chl_status check(double *error, bool *started, scratch *work,
                        const chl_loss_config *config) {
  CHL_TRY(make_denominator(&work->graph));
  CHL_TRY(chl_runner_open(&work->runner, &work->graph, PDFS, config));
  *started = true;
  CHL_TRY(compute(work));
  for (int32_t n = 0; n < SEQUENCES; n++) *error = worse(*error, sequence_error(&work->runner, n));
  if (*error <= tolerance) return CHL_OK;
  return chl_fail(CHL_INVALID, "its results are off by %.2g", *error);
}

chl_status cli_self_check(double *largest_error, bool *started, const chl_loss_config *config) {
  *largest_error = 0;
  *started = false;
  scratch work = {0};
  const chl_status status = check(largest_error, started, &work, config);
  chl_runner_close(&work.runner);
  chl_batch_free(work.batch);
  chl_fst_clear(&work.graph);
  return status;
}
