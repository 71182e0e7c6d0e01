// A frame of den_matrix.h's recursions. A group of rows loads each of its columns once, and its
// products are finished into alphas or betas while they are still in registers.
//
// A large graph's arrays do not fit the second-level cache, and most are read out of order. But the
// plan knows the order, so each line is prefetched a little before it is needed.
#ifndef CHL_LOSS_CPU_KERNELS_MATRIX_STEPS_H
#define CHL_LOSS_CPU_KERNELS_MATRIX_STEPS_H

#include "loss/cpu/kernels/states.h"

enum { GROUPS_AHEAD = CHL_PLAN_LOOKAHEAD, STREAM_AHEAD = 48 * CACHE_LINE };

INLINE float *at_place(const float *array, size_t place) {
  const size_t size = LANES * sizeof(float);
  const size_t offset =
      size < CHL_PLACE_UNIT ? place * size / CHL_PLACE_UNIT : place * (size / CHL_PLACE_UNIT);
  return (float *)((char *)array + offset);
}

// One sequence's arrays are small enough to need no help.
INLINE void prefetch_place(const float *array, size_t place) {
  if (LANES > 1) prefetch(at_place(array, place), 0);
}

INLINE void prefetch_pdfs(const float *array, const chl_cpu_row *row) {
  prefetch_place(array, row->entry_pdf);
  prefetch_place(array, row->loop_pdf);
}

// Adds to `sums`, and returns the bundles of the next group.
#if LANES == 1
// With only one sequence, the group's rows take the lanes.
INLINE const chl_cpu_bundle *multiply_group(vec sums[CHL_GROUP_ROWS][PARTS],
                                            const chl_cpu_bundle *bundle, size_t length,
                                            const float *values) {
  vec rows = {sums[0][0][0], sums[1][0][0], sums[2][0][0], sums[3][0][0]};
  for (const chl_cpu_bundle *end = bundle + length; bundle != end; bundle++) {
    prefetch(bundle, STREAM_AHEAD);
    UNROLLED_FOR (e, CHL_BUNDLE_ENTRIES) {
      const chl_cpu_entry *entry = &bundle->entries[e];
      const vec weights = *(const unaligned_vec *)entry->weights;
      rows = multiply_add(weights, splat(*at_place(values, entry->column)), rows);
    }
  }
  UNROLLED_FOR (r, CHL_GROUP_ROWS) sums[r][0] = splat(rows[r]);
  return bundle;
}
#else
INLINE void multiply_entry(vec sums[CHL_GROUP_ROWS][PARTS], const chl_cpu_entry *entry,
                           const float *values) {
  vec value[PARTS];
  UNROLLED_FOR (p, PARTS) value[p] = load(at_place(values, entry->column) + p * WIDTH);
  UNROLLED_FOR (r, CHL_GROUP_ROWS) {
    const vec weight = splat(entry->weights[r]);
    UNROLLED_FOR (p, PARTS) sums[r][p] = multiply_add(weight, value[p], sums[r][p]);
  }
}

INLINE const chl_cpu_bundle *multiply_group(vec sums[CHL_GROUP_ROWS][PARTS],
                                            const chl_cpu_bundle *bundle, size_t length,
                                            const float *values) {
  for (const chl_cpu_bundle *end = bundle + length; bundle != end; bundle++) {
    prefetch(bundle, STREAM_AHEAD);
    prefetch_place(values, bundle->upcoming);
    UNROLLED_FOR (e, CHL_BUNDLE_ENTRIES) multiply_entry(sums, &bundle->entries[e], values);
  }
  return bundle;
}
#endif

INLINE void finish_alpha(state_sum *total, const chl_forward_step *step, chl_cpu_row row,
                         const vec product[PARTS]) {
  const vec entry_leak = splat(row.entry_leak) * step->leak;
  const vec loop_leak = splat(row.initial) * step->leak;
  const float *entry_x = at_place(step->x, row.entry_pdf);
  const float *loop_x = at_place(step->x, row.loop_pdf);
  UNROLLED_FOR (p, PARTS) {
    const size_t lane = p * WIDTH;
    const vec scale = load(step->scale.of + lane);
    const vec entry = load(entry_x + lane) * multiply_add(scale, product[p], entry_leak);
    const vec leaked =
        multiply_add(scale, load(at_place(step->alpha, row.place) + lane), loop_leak);
    const vec alpha = multiply_add(load(loop_x + lane) * row.loop_prob, leaked, entry);
    store(at_place(step->next, row.place) + lane, alpha);
    total->recent[p] += alpha;
  }
}

static chl_lanes forward_by_matrix(const chl_forward_step *arguments) {
  const _Alignas(CACHE_LINE) chl_forward_step step = *arguments;  // So that no store can change it.
  const size_t num_states = (size_t)step.plan->num_states;
  const chl_cpu_group *group = step.plan->incoming.groups;
  const chl_cpu_bundle *bundles = step.plan->incoming.bundles;
  state_sum total = {0};
  for (size_t first = 0; first < num_states; first += CHL_GROUP_ROWS, group++) {
    vec products[CHL_GROUP_ROWS][PARTS];
    UNROLLED_FOR (r, CHL_GROUP_ROWS) {
      const chl_cpu_row *ahead = &group[GROUPS_AHEAD].rows[r];
      prefetch_place(step.alpha, ahead->place);
      prefetch_place(step.next, ahead->place);
      prefetch_pdfs(step.x, ahead);
      UNROLLED_FOR (p, PARTS) products[r][p] = splat(0);
    }
    bundles = multiply_group(products, bundles, group->length, step.alpha);
    UNROLLED_FOR (r, CHL_GROUP_ROWS) finish_alpha(&total, &step, group->rows[r], products[r]);
    close_run(&total, first);
  }
  return end_sum(&total);
}

INLINE void finish_beta(state_sum *d, state_sum *occupancy, vec betas[PARTS],
                        const chl_backward_step *step, chl_cpu_row row, size_t state,
                        const vec sum[PARTS]) {
  const vec loop_leak = splat(row.initial) * step->leak;
  float *entry_posterior = at_place(step->posteriors, row.entry_pdf);
  float *loop_posterior = at_place(step->posteriors, row.loop_pdf);
  UNROLLED_FOR (p, PARTS) {
    const size_t lane = p * WIDTH, at = state * LANES + lane, kept = state * step->stride + lane;
    const vec scale = load(step->scale.of + lane), offset = load(step->offset.of + lane);
    const vec beta = at_most(multiply_add(scale, sum[p], offset), CHL_MAX_BETA);
    const vec stay = load(at_place(step->x, row.loop_pdf) + lane) * row.loop_prob;
    const vec g = load(at_place(step->x, row.entry_pdf) + lane) * beta, h = stay * beta;
    d->recent[p] += multiply_add(splat(row.entry_leak), g, row.initial * h);

    // This undoes the last operation of finish_alpha, so only that one's rounding is left.
    const vec alpha = load(step->alpha + kept);
    const vec leaked = multiply_add(load(step->earlier_scale.of + lane),
                                    load(step->earlier_alpha + kept), loop_leak);
    const vec entry = multiply_add(-stay, leaked, alpha);
    store(loop_posterior + lane, multiply_add(h, leaked, load(loop_posterior + lane)));
    store(entry_posterior + lane, multiply_add(entry, beta, load(entry_posterior + lane)));
    occupancy->recent[p] = multiply_add(alpha, beta, occupancy->recent[p]);
    betas[p] += beta;
    store(step->earlier_g + at, g);
    store(step->h + at, h);
  }
}

static chl_backward_sums backward_by_matrix(const chl_backward_step *arguments) {
  const _Alignas(CACHE_LINE) chl_backward_step step =
      *arguments;  // So that no store can change it.
  const size_t num_states = (size_t)step.plan->num_states;
  const chl_cpu_group *group = step.plan->outgoing.groups;
  const chl_cpu_bundle *bundles = step.plan->outgoing.bundles;
  state_sum d = {0}, occupancy = {0}, betas = {0};
  for (size_t first = 0; first < num_states; first += CHL_GROUP_ROWS, group++) {
    vec sums[CHL_GROUP_ROWS][PARTS];
    UNROLLED_FOR (r, CHL_GROUP_ROWS) {
      if (LANES > 1) {
        prefetch(step.alpha + (first + r) * step.stride, STREAM_AHEAD);
        prefetch(step.earlier_alpha + (first + r) * step.stride, STREAM_AHEAD);
        prefetch(step.h + (first + r) * LANES, STREAM_AHEAD);
      }
      prefetch_pdfs(step.x, &group[GROUPS_AHEAD].rows[r]);
      prefetch_pdfs(step.posteriors, &group[GROUPS_AHEAD].rows[r]);
      UNROLLED_FOR (p, PARTS) sums[r][p] = load(step.h + (first + r) * LANES + p * WIDTH);
    }
    bundles = multiply_group(sums, bundles, group->length, step.g);
    UNROLLED_FOR (r, CHL_GROUP_ROWS) {
      finish_beta(&d, &occupancy, betas.recent, &step, group->rows[r], first + r, sums[r]);
    }
    close_run(&d, first);
    close_run(&occupancy, first);
  }
  return (chl_backward_sums){end_sum(&d), end_sum(&occupancy), end_sum(&betas)};
}

#endif
