// One frame of the trellis, on the CPU's vectors.
#ifndef CHL_ALIGN_CTC_STEP_H
#define CHL_ALIGN_CTC_STEP_H

#include <stdbool.h>
#include <stdint.h>

// Arrays over places are read and written in whole multiples of this.
enum { CHL_STEP_PADDING = 16 };

// Consecutive places. `target[-1]` must exist.
typedef struct {
  float *blank, *target;
} chl_trellis_row;

typedef struct {
  const int32_t *columns;
  const float *skip_scores;  // 0 if the place may be entered from the last target, else -infinity.
  int32_t count;
} chl_trellis_places;

// `out` may be `in`. Returns false if a target's log-probability is NaN or plus infinity.
typedef bool chl_trellis_step(chl_trellis_row out, chl_trellis_row in,
                              const chl_trellis_places *places, const float *log_probs,
                              float blank_log_prob);

typedef struct {
  chl_trellis_step *step;
} chl_trellis_kernel;

#endif
