// The CTC loss (Graves, Fernandez, Gomez and Schmidhuber, ICML 2006): its notation, and what all
// back ends share, kernels included.
//
// A target of L labels has 2L + 1 states. Pair i is the blank before label i, and that label; pair
// L has only a blank. With x(t, c) = exp(log_probs(t, c)), and values at frame t - 1 on the right,
//
//   blank(i) = x(t, blank)    * (blank(i) + label(i - 1))
//   label(i) = x(t, label i)  * (label(i) + blank(i) + label(i - 1) if the two labels differ).
//
// These alphas start from blank(0) = 1, and the likelihood is blank(L) + label(L - 1) after the
// last of T frames. The betas follow the same recursion over the reversed frames and labels. A
// state's posterior is its alpha times its beta before the factor x, over the likelihood.
//
// Only the band of pairs with 0 <= t - i <= T - L lies on a path, so the rest may be skipped.
//
// The fast back ends hold each value as mantissa * 2^exponent, in two floats. Nothing underflows
// however peaky the outputs are, no logarithm is taken, and rounding errors are relative to the
// value rather than to its logarithm. Exponents are exact up to 2^24, a loss of about 10^7.
// Posteriors are normalised on each frame, which cancels the drift of the two recursions.
#ifndef CHL_CTC_JOB_H
#define CHL_CTC_JOB_H

#include <math.h>
#include <stdbool.h>

#include "chainlat/ctc.h"
#include "gpu/portable.h"

#define CHL_LN_2 0.6931471805599453

// What the forward call leaves for the backward one.
typedef struct {
  double loss;
  double mantissa, exponent;  // Of the likelihood.
  int64_t first_label;        // In chl_ctc_job.labels.
  int32_t frames;             // Zero if the gradient is.
  int32_t num_labels;
} chl_ctc_sequence;

typedef struct {
  chl_ctc_call call;

  // The parts of the workspace.
  chl_ctc_sequence *sequences;
  int32_t *lengths;  // Room for a copy of the input lengths, and then of the target lengths.
  int32_t *labels;   // Follows `lengths`. A padded target takes call.num_labels places.
  void *cells;       // The back end's own.

  // Only in the backward call.
  chl_tensor gradient;
  const void *loss_gradient;
  int64_t loss_gradient_stride;
} chl_ctc_job;

CHL_PORTABLE int64_t chl_ctc_integer(chl_ctc_integers array, int64_t index) {
  return array.width == 4 ? ((const int32_t *)array.data)[index]
                          : ((const int64_t *)array.data)[index];
}

CHL_PORTABLE bool chl_ctc_is_label(const chl_ctc_call *call, int64_t label) {
  return label >= 0 && label < call->classes && label != call->blank;
}

// The size of chl_ctc_job.labels.
CHL_PORTABLE int64_t chl_ctc_label_places(const chl_ctc_call *call) {
  return call->num_labels * (call->flags & CHL_CTC_CONCATENATED ? 1 : call->sequences);
}

// Where in call->targets sequence `n` has its first label.
CHL_PORTABLE int64_t chl_ctc_first_target(const chl_ctc_call *call, int32_t n,
                                          int64_t first_label) {
  return call->flags & CHL_CTC_CONCATENATED ? first_label : n * call->target_stride;
}

CHL_PORTABLE void chl_ctc_set_loss(chl_ctc_sequence *sequence, const chl_ctc_call *call,
                                   double loss) {
  const bool zeroed = loss == INFINITY && call->flags & CHL_CTC_ZERO_INFINITY;
  sequence->loss = zeroed ? 0 : loss;
  if (zeroed) sequence->frames = 0;
}

// An exponent of `zero_exponent` marks a likelihood of zero.
CHL_PORTABLE void chl_ctc_set_likelihood(chl_ctc_sequence *sequence, const chl_ctc_call *call,
                                         double mantissa, double exponent, double zero_exponent) {
  sequence->mantissa = mantissa;
  sequence->exponent = exponent;
  const bool is_zero = exponent <= zero_exponent && !isnan(mantissa);
  chl_ctc_set_loss(sequence, call, is_zero ? INFINITY : 0 - (log(mantissa) + exponent * CHL_LN_2));
}

// A sequence's share of the reduced loss.
CHL_PORTABLE double chl_ctc_weight(const chl_ctc_call *call, const chl_ctc_sequence *sequence) {
  if (call->reduction != CHL_REDUCE_MEAN) return 1;
  return 1 / ((double)call->sequences * (sequence->num_labels > 0 ? sequence->num_labels : 1));
}

CHL_PORTABLE void chl_ctc_store_loss(const chl_ctc_call *call, int32_t index, double loss) {
  if (call->log_probs.type == CHL_FLOAT64) {
    ((double *)call->loss)[index] = loss;
  } else {
    ((float *)call->loss)[index] = (float)loss;
  }
}

// The factor of sequence n's gradient. As in torch, it is NaN if the loss is not finite.
CHL_PORTABLE double chl_ctc_gradient_scale(const chl_ctc_job *job, int32_t n) {
  if (!isfinite(job->sequences[n].loss)) return NAN;
  const double weight = chl_ctc_weight(&job->call, &job->sequences[n]);
  if (job->loss_gradient == NULL) return weight;
  const int64_t index = job->call.reduction == CHL_REDUCE_NONE ? n * job->loss_gradient_stride : 0;
  return weight * (job->call.log_probs.type == CHL_FLOAT64
                       ? ((const double *)job->loss_gradient)[index]
                       : ((const float *)job->loss_gradient)[index]);
}

#endif
