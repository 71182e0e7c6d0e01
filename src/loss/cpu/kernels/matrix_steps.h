// A frame of den_matrix.h's recursions. Each slice's products are finished into alphas or betas
// while they are still in registers.
#ifndef CHL_LOSS_CPU_KERNELS_MATRIX_STEPS_H
#define CHL_LOSS_CPU_KERNELS_MATRIX_STEPS_H

#include "loss/cpu/kernels/states.h"

// Returns the entries of the next slice.
INLINE const chl_slice_entry *multiply_slice(vec sums[CHL_SLICE_ROWS][PARTS],
                                             const chl_slice_entry *entry, int32_t length,
                                             const float *values) {
  UNROLLED_FOR(r, CHL_SLICE_ROWS) { UNROLLED_FOR(p, PARTS) sums[r][p] = splat(0); }
  for (const chl_slice_entry *end = entry + length; entry != end; entry++) {
    UNROLLED_FOR(r, CHL_SLICE_ROWS) {
      const size_t offset = entry->columns[r] * (LANES * sizeof(float) / CHL_COLUMN_UNIT);
      const float *value = (const float *)((const char *)values + offset);
      const vec weight = splat(entry->weights[r]);
      UNROLLED_FOR(p, PARTS) sums[r][p] = multiply_add(weight, load(value + p * WIDTH), sums[r][p]);
    }
  }
  return entry;
}

INLINE void finish_alpha(state_sum *total, const chl_forward_step *step, chl_den_state state,
                         size_t row, const vec product[PARTS]) {
  const vec entry_leak = splat(state.entry_leak) * step->leak;
  const vec loop_leak = splat(state.initial) * step->leak;
  const float *entry_x = step->x + (size_t)state.entry_pdf * LANES;
  const float *loop_x = step->x + (size_t)state.loop_pdf * LANES;
  UNROLLED_FOR(p, PARTS) {
    const size_t lane = p * WIDTH, at = row * LANES + lane;
    const vec scale = load(step->scale.of + lane);
    const vec entry = load(entry_x + lane) * multiply_add(scale, product[p], entry_leak);
    const vec leaked = multiply_add(scale, load(step->alpha + at), loop_leak);
    const vec alpha = multiply_add(load(loop_x + lane) * state.loop_prob, leaked, entry);
    store(step->next + at, alpha);
    total->recent[p] += alpha;
  }
}

static chl_lanes forward_by_matrix(const chl_forward_step *arguments) {
  const chl_forward_step step = *arguments;  // So that no store can change it.
  const size_t num_states = (size_t)step.plan->num_states;
  const chl_slice *slice = step.plan->incoming.slices;
  const chl_slice_entry *entries = step.plan->incoming.entries;
  state_sum total = {0};
  for (size_t first = 0; first < num_states; first += CHL_SLICE_ROWS, slice++) {
    // Spread over the frame, the writes to memory hide behind the arithmetic.
    if (step.kept != NULL) {
      UNROLLED_FOR(r, CHL_SLICE_ROWS) keep_state(step.kept, step.alpha, first + r, step.stride);
    }
    vec products[CHL_SLICE_ROWS][PARTS];
    entries = multiply_slice(products, entries, slice->length, step.alpha);
    UNROLLED_FOR(r, CHL_SLICE_ROWS) {
      finish_alpha(&total, &step, slice->states[r], (size_t)slice->rows[r], products[r]);
    }
    if (first % SUM_RUN == 0) end_run(&total);
  }
  finish_streaming();
  return end_sum(&total);
}

INLINE void finish_beta(state_sum *d, const chl_backward_step *step, chl_den_state state,
                        size_t row, const vec product[PARTS]) {
  const vec loop_leak = splat(state.initial) * step->leak;
  UNROLLED_FOR(p, PARTS) {
    const size_t lane = p * WIDTH, at = row * LANES + lane, kept = row * step->stride + lane;
    const size_t entry_pdf = (size_t)state.entry_pdf * LANES + lane;
    const size_t loop_pdf = (size_t)state.loop_pdf * LANES + lane;
    const vec sum = product[p] + (load(step->h + at) + load(step->offset.of + lane));
    const vec beta = at_most(load(step->scale.of + lane) * sum, CHL_MAX_BETA);
    const vec g = load(step->x + entry_pdf) * beta;
    const vec h = load(step->x + loop_pdf) * state.loop_prob * beta;
    store(step->earlier_g + at, g);
    store(step->h + at, h);
    d->recent[p] += multiply_add(splat(state.entry_leak), g, state.initial * h);

    const vec loop = h * multiply_add(load(step->earlier_scale.of + lane),
                                      load(step->earlier_alpha + kept), loop_leak);
    const vec entry = multiply_add(load(step->alpha + kept), beta, -loop);
    store(step->posteriors + loop_pdf, load(step->posteriors + loop_pdf) + loop);
    store(step->posteriors + entry_pdf, load(step->posteriors + entry_pdf) + entry);
  }
}

static chl_lanes backward_by_matrix(const chl_backward_step *arguments) {
  const chl_backward_step step = *arguments;  // So that no store can change it.
  const size_t num_states = (size_t)step.plan->num_states;
  const chl_slice *slice = step.plan->outgoing.slices;
  const chl_slice_entry *entries = step.plan->outgoing.entries;
  state_sum d = {0};
  for (size_t first = 0; first < num_states; first += CHL_SLICE_ROWS, slice++) {
    vec products[CHL_SLICE_ROWS][PARTS];
    entries = multiply_slice(products, entries, slice->length, step.g);
    UNROLLED_FOR(r, CHL_SLICE_ROWS)
    finish_beta(&d, &step, slice->states[r], first + r, products[r]);
    if (first % SUM_RUN == 0) end_run(&d);
  }
  return end_sum(&d);
}

#endif
