// Telling what a CTC model's outputs are from a few of their frames, on the host or on a GPU.
#ifndef CHL_SEARCH_OUTPUT_FORM_H
#define CHL_SEARCH_OUTPUT_FORM_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#include "gpu/portable.h"

typedef enum { CHL_LOG_PROBABILITIES, CHL_PROBABILITIES, CHL_LOGITS } chl_output_form;

// Both begin as true.
typedef struct {
  bool are_logarithms, are_probabilities;
} chl_form_evidence;

CHL_PORTABLE int32_t chl_form_samples(int32_t frames) { return frames < 8 ? frames : 8; }

// The frames to look at are spread evenly.
CHL_PORTABLE int32_t chl_form_sample(int32_t frames, int32_t index) {
  return (int32_t)((int64_t)frames * index / chl_form_samples(frames));
}

// Takes a frame's lowest value, its sum, and the logarithm of the sum of its exponentials.
CHL_PORTABLE void chl_weigh_frame(chl_form_evidence *evidence, float lowest, float sum,
                                  float log_total) {
  const float tolerance = 0.05F;  // Allows for half precision and for compressed matrices.
  if (!(lowest >= 0 && fabsf(sum - 1) < tolerance)) evidence->are_probabilities = false;
  if (!(fabsf(log_total) < tolerance)) evidence->are_logarithms = false;
}

CHL_PORTABLE chl_output_form chl_form_of(chl_form_evidence evidence) {
  if (evidence.are_logarithms) return CHL_LOG_PROBABILITIES;
  return evidence.are_probabilities ? CHL_PROBABILITIES : CHL_LOGITS;
}

#endif
