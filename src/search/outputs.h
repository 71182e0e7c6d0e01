// A network's outputs, as a search or an alignment takes them, and the checks that they get first.
#ifndef CHL_SEARCH_OUTPUTS_H
#define CHL_SEARCH_OUTPUTS_H

#include <stdbool.h>

#include "base/macros.h"
#include "base/vec.h"
#include "search/output_form.h"

// Borrowed scores, higher for what is likelier. Frame t begins at values[t * stride].
typedef struct {
  const float *values;
  int32_t frames, columns;
  size_t stride;
} chl_outputs;

static inline const float *chl_outputs_frame(const chl_outputs *outputs, int32_t frame) {
  return outputs->values + (size_t)frame * outputs->stride;
}

// Four running maxima, so that the comparisons can overlap.
static inline float chl_highest_output(const float *values, int32_t count) {
  float high[4] = {-INFINITY, -INFINITY, -INFINITY, -INFINITY};
  int32_t i = 0;
  for (; i + 4 <= count; i += 4) {
    for (int lane = 0; lane < 4; lane++) high[lane] = CHL_MAX(values[i + lane], high[lane]);
  }
  for (; i < count; i++) high[0] = CHL_MAX(values[i], high[0]);
  return CHL_MAX(CHL_MAX(high[0], high[1]), CHL_MAX(high[2], high[3]));
}

// Fails with CHL_INVALID, naming both sizes, unless there are `columns` columns or no frames.
// `owner` is what has that many, as in "the tokens (tokens.txt)".
CHL_MUST_USE chl_status chl_outputs_check_columns(const chl_outputs *outputs, int32_t columns,
                                                  const char *owner);

// Fails with CHL_INVALID, naming frame and column, at a NaN or plus infinity. Minus infinity is
// allowed. `first_frame` is added to the frame in the message.
CHL_MUST_USE chl_status chl_outputs_check_values(const chl_outputs *outputs, int64_t first_frame);

enum { CHL_FAULT_SIZE = 80 };

// Writes that failure's message, for the value found there.
void chl_describe_fault(char out[CHL_FAULT_SIZE], float value, int64_t frame, int32_t column);

// The logarithm of the sum of the exponentials; 0 if all are minus infinity.
float chl_log_total(const float *values, int32_t count);

// What a CTC model's checked outputs are.
chl_output_form chl_outputs_form(const chl_outputs *outputs);

// Makes checked outputs of that form log-probabilities. Unless they already are, they are written
// to `storage`, and `outputs` then points there.
CHL_MUST_USE chl_status chl_outputs_normalize(chl_outputs *outputs, chl_floats *storage,
                                              chl_output_form form);

#endif
