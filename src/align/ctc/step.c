#include "align/ctc/step.h"

#include <math.h>

#include "base/simd/lanes.h"

INLINE vec higher(vec a, vec b) {
#if defined(X86)
  return X86(max_ps)(a, b);
#else
  return (vec)choose((bits)(a > b), (bits)a, (bits)b);
#endif
}

// From the last place down, so that each reads its left neighbour before that is replaced.
static bool step(chl_trellis_row out, chl_trellis_row in, const chl_trellis_places *places,
                 const float *log_probs, float blank_log_prob) {
  const int32_t *columns = places->columns;
  const float *skip_scores = places->skip_scores;
  bits are_usable = ~(bits){0};
  for (int32_t i = (places->count - 1) / WIDTH * WIDTH; i >= 0; i -= WIDTH) {
    const vec blank = load(in.blank + i), target = load(in.target + i);
    const vec left = load(in.target + i - 1), emitted = gather(log_probs, CHL_FLOAT32, columns + i);
    are_usable &= (bits)(emitted < INFINITY);
    store(out.blank + i, higher(blank, left) + blank_log_prob);
    store(out.target + i, higher(higher(target, blank), left + load(skip_scores + i)) + emitted);
  }
  return !any_lane(~are_usable);
}

const chl_trellis_kernel WITH_ISA(chl_trellis_kernels) = {step};
