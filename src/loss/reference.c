// The reference back end: the definitions, in float64, one sequence and one arc at a time. Alphas
// and betas are logarithms.
#include "loss/reference.h"

#include "base/interrupt.h"
#include "base/log_math.h"
#include "base/macros.h"
#include "base/tensor.h"
#include "loss/checkpoints.h"
#include "loss/sequence.h"
#include "loss/wide.h"
#include "prof/range.h"

// The forward-backward algorithm's values for one graph.
typedef struct {
  size_t width;              // Of the arrays over states.
  double *alpha;             // In the slots of checkpoints.h.
  double *beta, *next_beta;  // At two times.
  double *posteriors;        // Over pdfs, for one frame.
} trellis;

typedef struct {
  const chl_den_graph *graph;
  const chl_loss_job *job;
  int32_t index, frames, interval;
  chl_numerator numerator;
  trellis num, den;  // The denominator's alphas are `leaked` of den_graph.h.
  chl_wide *by_state, *by_pdf, *x;
  chl_sequence_sums sums;
} sequence;

size_t chl_reference_doubles(const chl_den_graph *graph, int32_t frames, int32_t interval) {
  return ((size_t)chl_alpha_slots(frames, interval) + 4) * (size_t)graph->num_states +
         6 * (size_t)graph->num_pdfs;
}

// Returns the memory that is left.
static double *place_trellis(trellis *out, double *memory, int32_t width, const sequence *s) {
  out->width = (size_t)width;
  out->beta = memory;
  out->next_beta = memory + out->width;
  out->alpha = memory + 2 * out->width;
  return out->alpha + (size_t)chl_alpha_slots(s->frames, s->interval) * out->width;
}

static void place_arrays(sequence *s, const chl_reference_memory *memory) {
  const chl_den_graph *graph = s->graph;
  place_trellis(&s->num, memory->numerator, s->numerator.sizes.state_width, s);
  s->num.posteriors = place_trellis(&s->den, memory->denominator, graph->num_states, s);
  s->den.posteriors = s->num.posteriors + graph->num_pdfs;
  s->x = (chl_wide *)(s->den.posteriors + graph->num_pdfs);
  s->by_pdf = s->x + graph->num_pdfs;
  s->by_state = s->by_pdf + graph->num_pdfs;
}

static double *alpha_at(const sequence *s, const trellis *of, int32_t t) {
  return of->alpha + (size_t)chl_alpha_slot(t, s->interval) * of->width;
}

static float output(const sequence *s, int32_t t, int32_t pdf) {
  const chl_tensor *outputs = &s->job->call.outputs;
  return chl_element_get(chl_tensor_row(outputs, s->index, t), outputs->type, (size_t)pdf);
}

static void sum_squares(sequence *s) {
  for (int32_t t = 0; t < s->frames; t++) {
    for (int32_t pdf = 0; pdf < s->graph->num_pdfs; pdf++) {
      const double y = output(s, t, pdf), excess = y - chl_clamp_output((float)y);
      s->sums.squares += y * y;
      s->sums.excess_squares += excess * excess;
    }
  }
}

static double arc_score(const sequence *s, int32_t t, const chl_packed_arc *arc) {
  return (double)arc->log_prob + output(s, t, s->numerator.column_pdfs[arc->column]);
}

// From the alphas of time t, finds those of t + 1.
static void numerator_step(const sequence *s, int32_t t) {
  const chl_numerator *n = &s->numerator;
  const chl_index_range now = chl_states_at(n, t), next = chl_states_at(n, t + 1);
  const double *alpha = alpha_at(s, &s->num, t);
  for (int32_t state = next.begin; state < next.end; state++) {
    double sum = -INFINITY;
    for (int32_t a = n->in_begin[state]; a < n->in_begin[state + 1]; a++) {
      const chl_packed_arc *arc = &n->in_arcs[a];
      sum = chl_log_add(sum, alpha[arc->state - now.begin] + arc_score(s, t, arc));
    }
    alpha_at(s, &s->num, t + 1)[state - next.begin] = sum;
  }
}

static chl_status numerator_forward(sequence *s) {
  const chl_numerator *n = &s->numerator;
  for (int32_t state = 0; state < chl_states_at(n, 0).end; state++) {
    alpha_at(s, &s->num, 0)[state] = state == 0 ? 0 : -INFINITY;
  }
  for (int32_t t = 0; t < s->frames; t++) {
    CHL_TRY(chl_check_interrupt());
    numerator_step(s, t);
  }
  const chl_index_range last = chl_states_at(n, s->frames);
  const double *alpha = alpha_at(s, &s->num, s->frames);
  s->sums.numerator = n->sizes.form == CHL_NUMERATOR_ABSENT ? 0 : -INFINITY;
  for (int32_t i = 0; i < last.end - last.begin; i++) {
    s->num.next_beta[i] = n->final[last.begin + i];
    s->sums.numerator = chl_log_add(s->sums.numerator, alpha[i] + s->num.next_beta[i]);
  }
  return CHL_OK;
}

static void numerator_step_back(sequence *s, int32_t t) {
  const chl_numerator *n = &s->numerator;
  const chl_index_range now = chl_states_at(n, t), next = chl_states_at(n, t + 1);
  const double *alpha = alpha_at(s, &s->num, t);
  memset(s->num.posteriors, 0, (size_t)s->graph->num_pdfs * sizeof(double));
  for (int32_t state = now.begin; state < now.end; state++) {
    double beta = -INFINITY;
    for (int32_t a = n->out_begin[state]; a < n->out_begin[state + 1]; a++) {
      const chl_packed_arc *arc = &n->out_arcs[a];
      const double ahead = arc_score(s, t, arc) + s->num.next_beta[arc->state - next.begin];
      beta = chl_log_add(beta, ahead);
      s->num.posteriors[n->column_pdfs[arc->column]] +=
          exp(alpha[state - now.begin] + ahead - s->sums.numerator);
    }
    s->num.beta[state - now.begin] = beta;
  }
  CHL_SWAP(s->num.beta, s->num.next_beta);
}

static void load_emissions(const sequence *s, int32_t t) {
  for (int32_t pdf = 0; pdf < s->graph->num_pdfs; pdf++) {
    const float y = output(s, t, pdf);
    s->x[pdf] = chl_wide_exp(s->graph->exact ? y : chl_clamp_output(y));
  }
}

static chl_wide weighted(chl_wide a, float prob) {
  return prob > 0 ? (chl_wide){a.value * prob, a.level} : CHL_WIDE_ZERO;
}

static chl_wide arc_factor(const sequence *s, const chl_den_arc *arc) {
  return weighted(s->x[arc->pdf], arc->prob);
}

// Adds the leak to the alphas in `by_state`, and stores them as those of time t.
static void leak_and_store(const sequence *s, int32_t t) {
  const double leak = s->job->options.leaky_hmm_coefficient;
  chl_wide total = CHL_WIDE_ZERO;
  for (size_t i = 0; i < s->den.width; i++) chl_wide_add(&total, s->by_state[i]);
  const chl_wide leaked = chl_wide_exp(log(leak) + chl_wide_log(total));
  double *alpha = alpha_at(s, &s->den, t);
  for (size_t i = 0; i < s->den.width; i++) {
    chl_wide_add(&s->by_state[i], weighted(leaked, s->graph->initial[i]));
    alpha[i] = chl_wide_log(s->by_state[i]);
  }
}

static void denominator_step(const sequence *s, int32_t t) {
  const chl_den_graph *graph = s->graph;
  const double *alpha = alpha_at(s, &s->den, t);
  load_emissions(s, t);
  for (size_t j = 0; j < s->den.width; j++) s->by_state[j] = CHL_WIDE_ZERO;
  for (size_t i = 0; i < s->den.width; i++) {
    const chl_wide before = chl_wide_exp(alpha[i]);
    for (size_t a = graph->arc_begin[i]; a < graph->arc_begin[i + 1]; a++) {
      const chl_den_arc *arc = &graph->arcs[a];
      chl_wide_add(&s->by_state[arc->next], chl_wide_times(before, arc_factor(s, arc)));
    }
  }
  leak_and_store(s, t + 1);
}

static chl_status denominator_forward(sequence *s) {
  const chl_den_graph *graph = s->graph;
  for (size_t i = 0; i < s->den.width; i++) {
    s->by_state[i] = chl_wide_exp(log((double)graph->initial[i]));
  }
  leak_and_store(s, 0);
  for (int32_t t = 0; t < s->frames; t++) {
    CHL_TRY(chl_check_interrupt());
    denominator_step(s, t);
  }
  const double *alpha = alpha_at(s, &s->den, s->frames);
  s->sums.denominator = -INFINITY;
  for (size_t i = 0; i < s->den.width; i++) {
    s->den.next_beta[i] = log((double)graph->final[i]);
    s->sums.denominator = chl_log_add(s->sums.denominator, alpha[i] + s->den.next_beta[i]);
  }
  return CHL_OK;
}

// A beta is the derivative of p by a leaked alpha. `by_state` gets those by the alphas before it.
static void leak_back(const sequence *s) {
  const double leak = s->job->options.leaky_hmm_coefficient;
  chl_wide total = CHL_WIDE_ZERO;
  for (size_t i = 0; i < s->den.width; i++) {
    s->by_state[i] = chl_wide_exp(s->den.next_beta[i]);
    chl_wide_add(&total, weighted(s->by_state[i], s->graph->initial[i]));
  }
  const chl_wide leaked = chl_wide_exp(log(leak) + chl_wide_log(total));
  for (size_t i = 0; i < s->den.width; i++) chl_wide_add(&s->by_state[i], leaked);
}

static void denominator_step_back(sequence *s, int32_t t) {
  const chl_den_graph *graph = s->graph;
  const double *alpha = alpha_at(s, &s->den, t);
  load_emissions(s, t);
  leak_back(s);
  for (int32_t pdf = 0; pdf < graph->num_pdfs; pdf++) s->by_pdf[pdf] = CHL_WIDE_ZERO;
  for (size_t i = 0; i < s->den.width; i++) {
    const chl_wide before = chl_wide_exp(alpha[i] - s->sums.denominator);
    chl_wide beta = CHL_WIDE_ZERO;
    for (size_t a = graph->arc_begin[i]; a < graph->arc_begin[i + 1]; a++) {
      const chl_den_arc *arc = &graph->arcs[a];
      const chl_wide ahead = chl_wide_times(arc_factor(s, arc), s->by_state[arc->next]);
      chl_wide_add(&beta, ahead);
      chl_wide_add(&s->by_pdf[arc->pdf], chl_wide_times(before, ahead));
    }
    s->den.beta[i] = chl_wide_log(beta);
  }
  for (int32_t pdf = 0; pdf < graph->num_pdfs; pdf++) {
    s->den.posteriors[pdf] = exp(chl_wide_log(s->by_pdf[pdf]));
  }
  CHL_SWAP(s->den.beta, s->den.next_beta);
}

// At the last frame of an earlier segment, first recomputes that segment's alphas.
static void step_back(sequence *s, int32_t t) {
  if (t + 1 < s->frames && (t + 1) % s->interval == 0) {
    for (int32_t u = chl_segment_begin(t, s->interval); u < t; u++) {
      numerator_step(s, u);
      denominator_step(s, u);
    }
  }
  numerator_step_back(s, t);
  denominator_step_back(s, t);
}

// `used` is false for the frames that get zeros.
static void write_frame(const sequence *s, int32_t t, bool used) {
  const chl_tensor *derivative = &s->job->call.derivative, *xent = &s->job->call.xent_derivative;
  const double weight = used ? s->numerator.sizes.weight * chl_deriv_weight(&s->numerator, t) : 0;
  for (int32_t pdf = 0; pdf < s->graph->num_pdfs; pdf++) {
    double numerator = 0, rest = 0;
    if (used) {
      numerator = s->num.posteriors[pdf];
      rest = chl_penalty_derivative(&s->job->options, output(s, t, pdf)) - s->den.posteriors[pdf];
    }
    if (derivative->data != NULL) {
      chl_element_set(chl_tensor_row(derivative, s->index, t), derivative->type, (size_t)pdf,
                      (float)(weight * (numerator + rest)));
    }
    if (xent->data != NULL) {
      chl_element_set(chl_tensor_row(xent, s->index, t), xent->type, (size_t)pdf,
                      (float)(weight * numerator));
    }
  }
}

static chl_status run_forward(sequence *s, const chl_reference_memory *memory) {
  s->numerator = chl_packed_numerator(s->job->call.packed, s->index);
  place_arrays(s, memory);
  sum_squares(s);
  if (!isfinite(s->sums.squares)) return CHL_OK;
  CHL_TRY(chl_in_range("numerator", numerator_forward(s)));
  return chl_in_range("denominator", denominator_forward(s));
}

chl_status chl_reference_sequence(const chl_den_graph *graph, const chl_loss_job *job,
                                  int32_t index, const chl_reference_memory *memory) {
  const chl_loss_call *call = &job->call;
  sequence s = {.graph = graph, .job = job, .index = index, .interval = memory->interval};
  s.frames = chl_sequence_frames(call, graph->num_pdfs, index);
  if (s.frames >= 0) CHL_TRY(run_forward(&s, memory));
  call->results[index] = chl_sequence_finish(call, &job->options, index, s.frames, &s.sums);
  if (call->derivative.data == NULL && call->xent_derivative.data == NULL) return CHL_OK;
  const bool succeeded = s.frames >= 0 && call->results[index].status == CHL_SEQUENCE_OK;
  for (int32_t t = call->shape.frames; t-- > 0;) {
    const bool used = succeeded && t < s.frames;
    CHL_TRY(chl_check_interrupt());
    if (used) step_back(&s, t);
    write_frame(&s, t, used);
  }
  return CHL_OK;
}

static chl_status reference_open(void **self, const chl_den_graph *graph,
                                 const chl_loss_config *config) {
  (void)config;
  *self = (void *)graph;
  return CHL_OK;
}

static void reference_close(void *self) { (void)self; }

static chl_reference_memory take_parts(chl_workspace *workspace, const chl_den_graph *graph,
                                       const chl_batch_shape *shape, int32_t interval) {
  const size_t times = (size_t)chl_alpha_slots(shape->frames, interval) + 2;
  chl_reference_memory memory = {.interval = interval};
  memory.numerator = chl_workspace_take(workspace, "numerator:cells",
                                        (size_t)shape->numerator_cells, times * sizeof(double));
  memory.denominator =
      chl_workspace_take(workspace, "denominator:alpha",
                         chl_reference_doubles(graph, shape->frames, interval), sizeof(double));
  return memory;
}

static void reference_measure(chl_workspace *workspace, const void *self,
                              const chl_loss_options *options, const chl_batch_shape *shape,
                              int32_t interval) {
  (void)options;
  take_parts(workspace, self, shape, interval);
}

static chl_status reference_compute(void *self, const chl_loss_job *job, chl_workspace *workspace) {
  const chl_reference_memory memory = take_parts(workspace, self, &job->call.shape, job->interval);
  for (int32_t index = 0; index < job->call.shape.sequences; index++) {
    CHL_TRY(chl_reference_sequence(self, job, index, &memory));
  }
  return CHL_OK;
}

const chl_backend chl_reference_backend = {reference_open, reference_close, reference_measure,
                                           reference_compute};
