// What every back end does for a sequence, apart from the two recursions: checking that it fits the
// call, the penalties, and the policy for failures.
#ifndef CHL_LOSS_SEQUENCE_H
#define CHL_LOSS_SEQUENCE_H

#include <math.h>

#include "loss/packed.h"

#define CHL_OUTPUT_LIMIT 30.0f
#define CHL_FAILED_OBJECTIVE (-10.0)

// The frames to compute, or -1 for CHL_SEQUENCE_BAD_SHAPE: then nothing else of the sequence may be
// read. A device's minibatch cannot be checked from the host without waiting, so this is the check.
CHL_PORTABLE int32_t chl_sequence_frames(const chl_loss_call *call, int32_t num_pdfs,
                                         int32_t sequence) {
  const chl_packed_header *header = (const chl_packed_header *)call->packed;
  if (header->magic != CHL_PACKED_MAGIC || header->num_pdfs != num_pdfs ||
      header->num_sequences != call->shape.sequences) {
    return -1;
  }
  const chl_packed_sequence *sizes = chl_packed_table(call->packed) + sequence;
  const int32_t frames = call->lengths != NULL ? call->lengths[sequence] : sizes->frames;
  if (frames < 0 || frames > sizes->frames || frames > call->shape.frames ||
      sizes->first_cell + chl_sequence_cells(sizes) > call->shape.numerator_cells) {
    return -1;
  }
  return frames;
}

CHL_PORTABLE float chl_clamp_output(float y) {
  return fminf(fmaxf(y, -CHL_OUTPUT_LIMIT), CHL_OUTPUT_LIMIT);
}

// Of the two penalties, for an output `y`, before any weight.
CHL_PORTABLE float chl_penalty_derivative(const chl_loss_options *options, float y) {
  return -options->l2_regularize * y - options->out_of_range_regularize * (y - chl_clamp_output(y));
}

typedef struct {
  double numerator, denominator;  // Log-probabilities.
  double squares;                 // Of the outputs. Not finite if one of them is not.
  double excess_squares;          // Of output - chl_clamp_output(output).
} chl_sequence_sums;

// `frames` is from chl_sequence_frames.
CHL_PORTABLE chl_sequence_result chl_sequence_finish(const chl_loss_call *call,
                                                     const chl_loss_options *options,
                                                     int32_t sequence, int32_t frames,
                                                     const chl_sequence_sums *sums) {
  const double weight = frames < 0 ? 1 : chl_packed_table(call->packed)[sequence].weight;
  chl_sequence_result result = {
      0, 0, 0, 0, CHL_SEQUENCE_OK, frames < 0 ? call->shape.frames : frames};
  result.weight = weight * result.frames;
  result.objective = CHL_FAILED_OBJECTIVE * result.weight;
  if (frames < 0) {
    result.status = CHL_SEQUENCE_BAD_SHAPE;
  } else if (!isfinite(sums->squares)) {
    result.status = CHL_SEQUENCE_NOT_FINITE;
  } else if (!isfinite(sums->numerator) || !isfinite(sums->denominator)) {
    result.status = CHL_SEQUENCE_NO_PATH;
  } else {
    result.objective = weight * (sums->numerator - sums->denominator);
    result.l2_term = 0 - 0.5 * weight * options->l2_regularize * sums->squares;
    result.out_of_range_term =
        0 - 0.5 * weight * options->out_of_range_regularize * sums->excess_squares;
  }
  return result;
}

#endif
