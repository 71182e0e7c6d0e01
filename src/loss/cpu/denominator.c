// A leak keeps every alpha that matters within the range of floats. Without one, a state can fall
// below 2^-126 of the frame's total, be flushed to zero, and yet lie on the best path. The passes
// are then "guarded", and bound what was lost:
//
// - Flushing a(t, j) lowers p by a fraction of at most 2^-126 * b(t, j), and flushing a product on
//   the way to it by at most r(t - 1) * x times that.
// - The backward pass could lose the same path, so it adds to each b a floor that covers its own
//   flushes. That makes b an upper bound, and changes no posterior by more than 1e-10.
//
// So the results are right while sum_j b(t, j) * max(1, r(t - 1) * largest x) < CHL_MAX_BETA at
// every time, which fails only if a path that was e^90 behind catches up. The lane is then marked.
#include "loss/cpu/denominator.h"

#include <float.h>
#include <string.h>

#include "base/interrupt.h"
#include "base/macros.h"
#include "base/tensor.h"
#include "loss/checkpoints.h"
#include "loss/den_state.h"

int32_t chl_den_longest(const chl_den_block *block) {
  int32_t longest = 0;
  for (int lane = 0; lane < block->count; lane++) longest = CHL_MAX(longest, block->frames[lane]);
  return longest;
}

// The kernels read a row for every lane, so one whose sequence has ended gets another lane's row.
// Its scale is zero, so the values do not matter.
static chl_lane_rows outputs_at(const chl_den_block *block, int32_t t) {
  const chl_tensor *outputs = &block->job->call.outputs;
  chl_lane_rows rows = {.type = outputs->type, .num_pdfs = block->plan->num_pdfs};
  int active = 0;
  while (block->frames[active] <= t) active++;
  for (int lane = 0; lane < block->kernels->lanes; lane++) {
    const int owner = block->frames[lane] > t ? lane : active;
    rows.of[lane] = chl_tensor_row(outputs, block->sequences[owner], t);
  }
  return rows;
}

static chl_output_sums read_frame(const chl_den_block *block, const chl_lane_rows *rows) {
  if (!chl_den_is_guarded(block)) return block->kernels->read(block->buffers.x, rows);
  const float limit = block->plan->graph->exact ? FLT_MAX : CHL_OUTPUT_LIMIT;
  return block->kernels->read_shifted(block->buffers.x, rows, limit);
}

static float *kept_at(const chl_den_block *block, int32_t t) {
  const size_t slot = (size_t)chl_alpha_slot(t, block->job->interval);
  return block->buffers.kept + slot * chl_kept_floats(block->plan, block->stride);
}

// Whether the slots are arrays over states, so that the kernels can work in them with no copy.
static bool in_place(const chl_den_block *block) {
  return block->stride == (size_t)block->kernels->lanes;
}

static float *room_for_alpha(const chl_den_block *block, int32_t t, bool keep) {
  return keep && in_place(block) ? kept_at(block, t) : block->buffers.alpha[t % 2];
}

// From a(t) and the frame in buffers.x, finds a(t + 1). Returns its total.
static chl_lanes advance(chl_den_block *block, int32_t t, bool keep) {
  const chl_forward_step step = {
      .scale = block->buffers.scales[t],
      .plan = block->plan,
      .leak = block->job->options.leaky_hmm_coefficient,
      .x = block->buffers.x,
      .alpha = block->alpha,
      .next = room_for_alpha(block, t + 1, keep),
      .kept = keep && !in_place(block) ? kept_at(block, t + 1) : NULL,
      .stride = block->stride,
  };
  const chl_lanes total = block->kernels->forward(&step);
  block->alpha = step.next;
  return total;
}

// Returns total(0).
static chl_lanes start_alpha(chl_den_block *block, bool keep) {
  const size_t lanes = (size_t)block->kernels->lanes;
  float *alpha = room_for_alpha(block, 0, keep);
  double sum = 0;
  for (size_t i = 0; i < (size_t)block->plan->num_states; i++) {
    const float initial = block->plan->initial[i];
    for (size_t lane = 0; lane < lanes; lane++) alpha[i * lanes + lane] = initial;
    sum += initial;
  }
  block->alpha = alpha;
  if (keep && !in_place(block)) {
    block->kernels->keep(kept_at(block, 0), alpha, (size_t)block->plan->num_states, block->stride);
  }
  chl_lanes total;
  for (int lane = 0; lane < CHL_MAX_LANES; lane++) total.of[lane] = (float)sum;
  return total;
}

// The total of an exact graph's last time, which block->alpha holds.
static float final_total(const chl_den_block *block, int lane) {
  const size_t lanes = (size_t)block->kernels->lanes;
  double sum = 0;
  for (size_t i = 0; i < (size_t)block->plan->num_states; i++) {
    sum += (double)block->alpha[i * lanes + (size_t)lane] * block->plan->final[i];
  }
  return (float)sum;
}

// The score takes the logarithm of the scale, not of the total, so that its rounding cancels.
static void set_scale(chl_sequence_sums *sums, const chl_den_block *block, int32_t t,
                      const chl_lanes *total) {
  chl_lanes *scale = &block->buffers.scales[t];
  *scale = (chl_lanes){0};
  for (int lane = 0; lane < block->count; lane++) {
    if (t > block->frames[lane]) continue;
    const bool ends_exactly = block->plan->graph->exact && t == block->frames[lane];
    scale->of[lane] = 1 / (ends_exactly ? final_total(block, lane) : total->of[lane]);
    sums[lane].denominator -= log((double)scale->of[lane]);
  }
}

static void add_squares_in_double(chl_sequence_sums *sums, const chl_lane_rows *rows, int lane) {
  for (size_t pdf = 0; pdf < (size_t)rows->num_pdfs; pdf++) {
    const float y = chl_element_get(rows->of[lane], rows->type, pdf);
    const double excess = (double)y - chl_clamp_output(y);
    sums->squares += (double)y * y;
    sums->excess_squares += excess * excess;
  }
}

static void read_and_sum(chl_sequence_sums *sums, const chl_den_block *block, int32_t t) {
  const chl_lane_rows rows = outputs_at(block, t);
  const chl_output_sums frame = read_frame(block, &rows);
  const double log_peak = chl_den_is_guarded(block) ? CHL_PEAK_EXPONENT * log(2) : 0;
  for (int lane = 0; lane < block->count; lane++) {
    if (t >= block->frames[lane]) continue;
    sums[lane].denominator += frame.shift.of[lane] - log_peak;
    if (isfinite(frame.squares.of[lane])) {
      sums[lane].squares += frame.squares.of[lane];
      sums[lane].excess_squares += frame.excess_squares.of[lane];
    } else if (isfinite(sums[lane].squares)) {
      // The outputs may be finite, and only their squares too large for a float.
      add_squares_in_double(&sums[lane], &rows, lane);
    }
  }
}

static int32_t last_segment(const chl_den_block *block) {
  return chl_segment_begin(CHL_MAX(chl_den_longest(block) - 1, 0), block->job->interval);
}

chl_status chl_den_forward(chl_sequence_sums *sums, chl_den_block *block) {
  const int32_t frames = chl_den_longest(block);
  const bool for_backward = block->job->call.derivative.data != NULL || chl_den_is_guarded(block);
  block->segment = last_segment(block);
  chl_lanes total = start_alpha(block, for_backward);
  for (int32_t t = 0; t < frames; t++) {
    CHL_TRY(chl_check_interrupt());
    set_scale(sums, block, t, &total);
    read_and_sum(sums, block, t);
    const bool needed = t >= block->segment || (t + 1) % block->job->interval == 0;
    total = advance(block, t, for_backward && needed);
  }
  set_scale(sums, block, frames, &total);
  for (int lane = 0; lane < block->count; lane++) {
    sums[lane].denominator += log1p((double)block->job->options.leaky_hmm_coefficient);
    block->out_of_range[lane] = chl_den_is_guarded(block) && !isfinite(sums[lane].denominator) &&
                                isfinite(sums[lane].numerator) && isfinite(sums[lane].squares);
  }
  return CHL_OK;
}

// Fills the shared slots for the segment that holds frame `last`.
static void recompute_segment(chl_den_block *block, int32_t last) {
  const int32_t begin = block->segment = chl_segment_begin(last, block->job->interval);
  float *alpha = room_for_alpha(block, begin, true);
  if (!in_place(block)) {
    block->kernels->restore(alpha, kept_at(block, begin), (size_t)block->plan->num_states,
                            block->stride);
  }
  block->alpha = alpha;
  const int32_t end = (last + 1) % block->job->interval == 0 ? last : last + 1;
  for (int32_t t = begin; t < end; t++) {
    const chl_lane_rows rows = outputs_at(block, t);
    read_frame(block, &rows);
    advance(block, t, true);
  }
}

static void start_beta(chl_den_block *block, int32_t frames) {
  const size_t item = (size_t)block->kernels->lanes * sizeof(float);
  block->g = memset(block->buffers.g[frames % 2], 0, (size_t)block->plan->num_states * item);
  memset(block->buffers.h, 0, (size_t)block->plan->num_states * item);
  memset(block->buffers.posteriors, 0, chl_padded_pdfs(block->plan) * item);
  block->later = (chl_backward_sums){0};
}

// g(t) overwrites a(t + 1) at its last use, when it is in the cache. At the start of a segment it
// must not, because the segment before is about to be recomputed in that slot.
static float *room_for_g(const chl_den_block *block, int32_t t) {
  const bool replaces = in_place(block) && t % block->job->interval != 0;
  return replaces ? kept_at(block, t + 1) : block->buffers.g[t % 2];
}

// An exact graph's last b is r * final. Since g is still zero, h can bring in the final.
static void set_final_betas(const chl_den_block *block, int lane) {
  const size_t lanes = (size_t)block->kernels->lanes;
  for (size_t i = 0; i < (size_t)block->plan->num_states; i++) {
    block->buffers.h[i * lanes + (size_t)lane] = block->plan->final_by_row[i];
  }
}

// More than can be flushed on the way to one b: from b itself, from g and its products with the
// weights, and from x * loop_prob, which multiplies a later b.
static float beta_floor(float scale, float later_betas) {
  return 0x1p-120f + scale * (0x1p-90f + 0x1p-120f * later_betas);
}

static void prepare_lane(chl_backward_step *step, const chl_den_block *block, int lane, int32_t t) {
  // Rounding is biased, so over thousands of frames the posteriors' sum would drift from one.
  const float occupancy = block->later.occupancy.of[lane];
  if (fabsf(occupancy - 1) < 0.01f) step->scale.of[lane] /= occupancy;
  const float scale = step->scale.of[lane];
  float *offset = &step->offset.of[lane];
  if (t + 1 < block->frames[lane]) {
    *offset = scale * (step->leak * block->later.d.of[lane]);
  } else if (block->plan->graph->exact) {
    set_final_betas(block, lane);
  } else {
    *offset = scale;
  }
  if (chl_den_is_guarded(block)) *offset += beta_floor(scale, block->later.betas.of[lane]);
}

static void check_range(chl_den_block *block, int32_t t) {
  for (int lane = 0; lane < block->count; lane++) {
    const double gain = ldexp(block->buffers.scales[t].of[lane], CHL_PEAK_EXPONENT);
    const bool safe = block->later.betas.of[lane] * CHL_MAX(gain, 1) < CHL_MAX_BETA;
    block->out_of_range[lane] |= t < block->frames[lane] && !safe;
  }
}

chl_output_sums chl_den_backward_frame(chl_den_block *block, int32_t t) {
  const chl_den_buffers *buffers = &block->buffers;
  if (t + 1 == chl_den_longest(block)) start_beta(block, t + 1);
  if (t < block->segment) recompute_segment(block, t);
  const chl_lane_rows rows = outputs_at(block, t);
  const chl_output_sums sums = read_frame(block, &rows);
  chl_backward_step step = {
      .scale = buffers->scales[t + 1],
      .earlier_scale = buffers->scales[t],
      .plan = block->plan,
      .leak = block->job->options.leaky_hmm_coefficient,
      .x = buffers->x,
      .alpha = kept_at(block, t + 1),
      .earlier_alpha = kept_at(block, t),
      .stride = block->stride,
      .guarded = chl_den_is_guarded(block),
      .g = block->g,
      .earlier_g = room_for_g(block, t),
      .h = buffers->h,
      .posteriors = buffers->posteriors,
  };
  for (int lane = 0; lane < block->count; lane++) {
    if (t < block->frames[lane]) prepare_lane(&step, block, lane, t);
  }
  block->later = block->kernels->backward(&step);
  if (chl_den_is_guarded(block)) check_range(block, t);
  block->g = step.earlier_g;
  return sums;
}
