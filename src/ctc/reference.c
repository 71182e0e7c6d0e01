// The CTC loss as in Graves's paper, over 2L + 1 states in the log domain. It is the plain twin of
// the fast back ends, and serves float64 inputs on the CPU.
#include <string.h>

#include "base/alloc.h"
#include "base/log_math.h"
#include "base/tensor.h"
#include "ctc/method.h"

typedef struct {
  const chl_ctc_job *job;
  int32_t n, frames;
  int64_t num_states;
  const int32_t *labels;
} trellis;

static trellis trellis_of(const chl_ctc_job *job, int32_t n) {
  const chl_ctc_sequence *sequence = &job->sequences[n];
  return (trellis){job, n, sequence->frames, 2 * (int64_t)sequence->num_labels + 1,
                   job->labels + sequence->first_label};
}

static int32_t class_of(const trellis *self, int64_t state) {
  return state % 2 == 0 ? self->job->call.blank : self->labels[state / 2];
}

static double log_prob(const trellis *self, int32_t t, int32_t c) {
  const chl_tensor *tensor = &self->job->call.log_probs;
  const void *row = chl_ctc_row(tensor, self->n, t);
  return tensor->type == CHL_FLOAT64 ? ((const double *)row)[c]
                                     : chl_element_get(row, tensor->type, (size_t)c);
}

static double log_add(double a, double b) { return isnan(a) || isnan(b) ? NAN : chl_log_add(a, b); }

// The sum of `values` over the states next to `state`: those that lead to it if `side` is -1, and
// those that it leads to if `side` is 1.
static double sum_neighbours(const trellis *self, const double *values, int64_t state,
                             int64_t side) {
  const int64_t near = state + side, far = near + side;
  double sum = values[state];
  if (near >= 0 && near < self->num_states) sum = log_add(sum, values[near]);
  if (far >= 0 && far < self->num_states && class_of(self, far) != class_of(self, state)) {
    sum = log_add(sum, values[far]);
  }
  return sum;
}

static void start_at(double *values, const trellis *self, int64_t state) {
  for (int64_t s = 0; s < self->num_states; s++) values[s] = s == state ? 0 : -INFINITY;
}

// Row (t + 1) % num_rows of `alphas` gets the values after frame t. Returns the log-likelihood.
static double find_alphas(double *alphas, int32_t num_rows, const trellis *self) {
  double *row = alphas;
  start_at(row, self, 0);
  for (int32_t t = 0; t < self->frames; t++) {
    const double *earlier = row;
    row = alphas + (t + 1) % num_rows * self->num_states;
    for (int64_t s = 0; s < self->num_states; s++) {
      row[s] = sum_neighbours(self, earlier, s, -1) + log_prob(self, t, class_of(self, s));
    }
  }
  return sum_neighbours(self, row, self->num_states - 1, -1);
}

static chl_status forward(const chl_ctc_job *job, int32_t n) {
  const trellis self = trellis_of(job, n);
  double *alphas = chl_alloc((size_t)self.num_states, 2 * sizeof *alphas);
  if (alphas == NULL) return CHL_NOMEM;
  chl_ctc_set_loss(&job->sequences[n], &job->call, 0 - find_alphas(alphas, 2, &self));
  chl_free(alphas);
  return CHL_OK;
}

static void write_row(const trellis *self, int32_t t, const double *posteriors) {
  const chl_ctc_job *job = self->job;
  const double scale = chl_ctc_gradient_scale(job, self->n);
  void *row = chl_ctc_row(&job->gradient, self->n, t);
  for (int32_t c = 0; c < job->call.classes; c++) {
    const double value = scale * (exp(log_prob(self, t, c)) - posteriors[c]);
    if (job->gradient.type == CHL_FLOAT64) {
      ((double *)row)[c] = value;
    } else {
      chl_element_set(row, job->gradient.type, (size_t)c, (float)value);
    }
  }
}

static chl_status backward(const chl_ctc_job *job, int32_t n) {
  const trellis self = trellis_of(job, n);
  const size_t states = (size_t)self.num_states, classes = (size_t)job->call.classes;
  double *betas = chl_alloc(((size_t)self.frames + 2) * states + classes, sizeof *betas);
  if (betas == NULL) return CHL_NOMEM;
  double *posteriors = betas + states, *alphas = posteriors + classes;
  const double log_likelihood = find_alphas(alphas, self.frames + 1, &self);
  start_at(betas, &self, self.num_states - 1);
  for (int32_t t = self.frames - 1; t >= 0; t--) {
    const double *row = alphas + (t + 1) * self.num_states;
    memset(posteriors, 0, classes * sizeof *posteriors);
    for (int64_t s = 0; s < self.num_states; s++) {
      const double beta = sum_neighbours(&self, betas, s, 1);
      posteriors[class_of(&self, s)] += exp(row[s] + beta - log_likelihood);
      betas[s] = beta + log_prob(&self, t, class_of(&self, s));
    }
    write_row(&self, t, posteriors);
  }
  chl_free(betas);
  return CHL_OK;
}

static size_t no_cells(const chl_ctc_call *call) {
  (void)call;
  return 0;
}

const chl_ctc_method chl_ctc_reference = {no_cells, forward, backward};
