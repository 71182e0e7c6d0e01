// The reference back end: the definitions, in float64, one sequence and one arc at a time.
#include "base/log_math.h"
#include "base/macros.h"
#include "base/tensor.h"
#include "loss/backend.h"
#include "loss/sequence.h"
#include "prof/range.h"

typedef struct {
  const chl_den_graph *graph;
  const chl_loss_job *job;
  double *cells;
  double *alpha;  // [time][state], after the leak, and divided by the total before it.
  double *totals;
  double *beta, *next_beta;
  double *x, *den_posteriors, *num_posteriors;  // Of one frame.
} worker;

typedef struct {
  int32_t index, frames;
  chl_numerator numerator;
  double *alpha;             // Log-probabilities, for each state at each time.
  double *beta, *next_beta;  // Likewise, at two times.
} sequence;

static void take_parts(worker *w, chl_workspace *workspace, const chl_batch_shape *shape) {
  const size_t states = (size_t)w->graph->num_states, pdfs = (size_t)w->graph->num_pdfs;
  const size_t times = (size_t)shape->frames + 1, size = sizeof(double);
  w->cells = chl_workspace_take(workspace, "numerator:cells", (size_t)shape->numerator_cells, size);
  w->num_posteriors = chl_workspace_take(workspace, "numerator:posteriors", pdfs, size);
  w->alpha = chl_workspace_take(workspace, "denominator:alpha", times * states, size);
  w->totals = chl_workspace_take(workspace, "denominator:totals", times, size);
  w->beta = chl_workspace_take(workspace, "denominator:beta", states, size);
  w->next_beta = chl_workspace_take(workspace, "denominator:next_beta", states, size);
  w->x = chl_workspace_take(workspace, "denominator:emissions", pdfs, size);
  w->den_posteriors = chl_workspace_take(workspace, "denominator:posteriors", pdfs, size);
}

static float output(const worker *w, const sequence *s, int32_t t, int32_t pdf) {
  const chl_tensor *outputs = &w->job->call.outputs;
  return chl_element_get(chl_tensor_row(outputs, s->index, t), outputs->type, (size_t)pdf);
}

static void load_emissions(worker *w, const sequence *s, int32_t t) {
  for (int32_t pdf = 0; pdf < w->graph->num_pdfs; pdf++) {
    w->x[pdf] = exp((double)chl_clamp_output(output(w, s, t, pdf)));
  }
}

static void sum_squares(chl_sequence_sums *sums, const worker *w, const sequence *s) {
  for (int32_t t = 0; t < s->frames; t++) {
    for (int32_t pdf = 0; pdf < w->graph->num_pdfs; pdf++) {
      const double y = output(w, s, t, pdf), excess = y - chl_clamp_output((float)y);
      sums->squares += y * y;
      sums->excess_squares += excess * excess;
    }
  }
}

static double arc_score(const worker *w, const sequence *s, int32_t t, const chl_packed_arc *arc) {
  return (double)arc->log_prob + output(w, s, t, s->numerator.column_pdfs[arc->column]);
}

static chl_status numerator_forward(double *log_prob, const worker *w, const sequence *s) {
  const chl_numerator *n = &s->numerator;
  *log_prob = n->sizes.form == CHL_NUMERATOR_ABSENT ? 0 : -INFINITY;
  for (int32_t t = 0; t <= s->frames; t++) {
    const chl_frame_span now = chl_states_at(n, t);
    for (int32_t state = now.begin; state < now.end; state++) {
      double sum = t == 0 && state == 0 ? 0 : -INFINITY;
      for (int32_t a = n->in_begin[state]; t > 0 && a < n->in_begin[state + 1]; a++) {
        const double before = s->alpha[chl_states_at(n, t - 1).offset + n->in_arcs[a].state];
        sum = chl_log_add(sum, before + arc_score(w, s, t - 1, &n->in_arcs[a]));
      }
      s->alpha[now.offset + state] = sum;
      if (t == s->frames) *log_prob = chl_log_add(*log_prob, sum + n->final[state]);
    }
  }
  return CHL_OK;
}

static void numerator_step_back(worker *w, sequence *s, int32_t t, double log_prob) {
  const chl_numerator *n = &s->numerator;
  const chl_frame_span now = chl_states_at(n, t);
  memset(w->num_posteriors, 0, (size_t)w->graph->num_pdfs * sizeof(double));
  for (int32_t state = now.begin; state < now.end; state++) {
    s->beta[state] = -INFINITY;
    for (int32_t a = n->out_begin[state]; a < n->out_begin[state + 1]; a++) {
      const chl_packed_arc *arc = &n->out_arcs[a];
      const double after = t + 1 == s->frames ? n->final[arc->state] : s->next_beta[arc->state];
      const double ahead = arc_score(w, s, t, arc) + after;
      s->beta[state] = chl_log_add(s->beta[state], ahead);
      w->num_posteriors[n->column_pdfs[arc->column]] +=
          exp(s->alpha[now.offset + state] + ahead - log_prob);
    }
  }
  CHL_SWAP(s->beta, s->next_beta);
}

static chl_status denominator_forward(double *log_prob, worker *w, const sequence *s) {
  const chl_den_graph *graph = w->graph;
  const size_t num_states = (size_t)graph->num_states;
  double *alpha = w->alpha;
  for (size_t i = 0; i < num_states; i++) alpha[i] = graph->initial[i];
  *log_prob = 0;
  for (int32_t t = 0;; t++, alpha += num_states) {
    double total = 0, leaked_total = 0;
    for (size_t i = 0; i < num_states; i++) total += alpha[i];
    for (size_t i = 0; i < num_states; i++) {
      alpha[i] =
          alpha[i] / total + (double)w->job->options.leaky_hmm_coefficient * graph->initial[i];
      leaked_total += alpha[i];
    }
    w->totals[t] = total;
    *log_prob += log(total);
    if (t == s->frames) {
      *log_prob += log(leaked_total);
      for (size_t i = 0; i < num_states; i++) w->next_beta[i] = 1 / leaked_total;
      return CHL_OK;
    }
    load_emissions(w, s, t);
    double *next = alpha + num_states;
    memset(next, 0, num_states * sizeof *next);
    for (size_t i = 0; i < num_states; i++) {
      for (size_t a = graph->arc_begin[i]; a < graph->arc_begin[i + 1]; a++) {
        next[graph->arcs[a].next] += alpha[i] * graph->arcs[a].prob * w->x[graph->arcs[a].pdf];
      }
    }
  }
}

// `next_beta` is the derivative of log p by the stored alphas of time t + 1.
static void denominator_step_back(worker *w, const sequence *s, int32_t t) {
  const chl_den_graph *graph = w->graph;
  const size_t num_states = (size_t)graph->num_states;
  const double *alpha = w->alpha + (size_t)t * num_states;
  double leaked = 0;
  for (size_t i = 0; i < num_states; i++) leaked += graph->initial[i] * w->next_beta[i];
  leaked *= w->job->options.leaky_hmm_coefficient;
  load_emissions(w, s, t);
  memset(w->den_posteriors, 0, (size_t)graph->num_pdfs * sizeof(double));
  for (size_t i = 0; i < num_states; i++) {
    w->beta[i] = 0;
    // Nothing flows through an unreached state, whose beta could grow without bound.
    for (size_t a = graph->arc_begin[i]; alpha[i] > 0 && a < graph->arc_begin[i + 1]; a++) {
      const chl_den_arc *arc = &graph->arcs[a];
      const double ahead =
          arc->prob * w->x[arc->pdf] * (w->next_beta[arc->next] + leaked) / w->totals[t + 1];
      w->beta[i] += ahead;
      w->den_posteriors[arc->pdf] += alpha[i] * ahead;
    }
  }
  CHL_SWAP(w->beta, w->next_beta);
}

// `used` is false for the frames that get zeros.
static void write_frame(const worker *w, const sequence *s, int32_t t, bool used) {
  const chl_tensor *derivative = &w->job->call.derivative, *xent = &w->job->call.xent_derivative;
  const double weight = used ? s->numerator.sizes.weight * chl_deriv_weight(&s->numerator, t) : 0;
  for (int32_t pdf = 0; pdf < w->graph->num_pdfs; pdf++) {
    double numerator = 0, rest = 0;
    if (used) {
      numerator = w->num_posteriors[pdf];
      rest =
          chl_penalty_derivative(&w->job->options, output(w, s, t, pdf)) - w->den_posteriors[pdf];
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

static chl_status run_sequence(worker *w, int32_t index) {
  const chl_loss_call *call = &w->job->call;
  sequence s = {.index = index, .frames = chl_sequence_frames(call, w->graph->num_pdfs, index)};
  chl_sequence_sums sums = {0};
  if (s.frames >= 0) {
    s.numerator = chl_packed_numerator(call->packed, index);
    s.alpha = w->cells + s.numerator.sizes.first_cell;
    s.beta = s.alpha + chl_state_cells(&s.numerator.sizes);
    s.next_beta = s.beta + s.numerator.sizes.num_states;
    sum_squares(&sums, w, &s);
    CHL_TRY(chl_in_range("numerator", numerator_forward(&sums.numerator, w, &s)));
    CHL_TRY(chl_in_range("denominator", denominator_forward(&sums.denominator, w, &s)));
  }
  call->results[index] = chl_sequence_finish(call, &w->job->options, index, s.frames, &sums);
  if (call->derivative.data == NULL && call->xent_derivative.data == NULL) return CHL_OK;
  for (int32_t t = call->shape.frames; t-- > 0;) {
    const bool used = call->results[index].status == CHL_SEQUENCE_OK && t < s.frames;
    if (used) {
      numerator_step_back(w, &s, t, sums.numerator);
      denominator_step_back(w, &s, t);
    }
    write_frame(w, &s, t, used);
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

static void reference_measure(chl_workspace *workspace, const void *self,
                              const chl_batch_shape *shape, int32_t interval) {
  (void)interval;
  take_parts(&(worker){.graph = self}, workspace, shape);
}

static chl_status reference_compute(void *self, const chl_loss_job *job, chl_workspace *workspace) {
  worker w = {.graph = self, .job = job};
  take_parts(&w, workspace, &job->call.shape);
  for (int32_t index = 0; index < job->call.shape.sequences; index++) {
    CHL_TRY(run_sequence(&w, index));
  }
  return CHL_OK;
}

const chl_backend chl_reference_backend = {reference_open, reference_close, reference_measure,
                                           reference_compute};
