// A frame of den_matrix.h's recursions. A group of rows loads each of its columns once, and its
// products are finished into alphas or betas while they are still in registers.
//
// A large graph's arrays do not fit the second-level cache, and most are read out of order. But the
// plan knows the order, so each line is prefetched a little before it is needed, into the first
// level: a non-temporal hint would send the next frame to main memory for it.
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

// One sequence's arrays stay in the cache without prefetching.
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

static void find_hub_values(float *values, const chl_cpu_matrix *hubs) {
  const chl_cpu_bundle *bundles = hubs->bundles;
  for (size_t g = 0; g < hubs->num_groups; g++) {
    const chl_cpu_group *group = &hubs->groups[g];
    vec products[CHL_GROUP_ROWS][PARTS] = {0};
    bundles = multiply_group(products, bundles, group->length, values);
    UNROLLED_FOR (r, CHL_GROUP_ROWS) {
      float *value = at_place(values, group->rows[r].place);
      UNROLLED_FOR (p, PARTS) store(value + p * WIDTH, products[r][p]);
    }
  }
}

INLINE void finish_alpha(state_sum *total, const chl_forward_step *step, const chl_cpu_row *row,
                         size_t state, const vec product[PARTS]) {
  const vec entry_leak = splat(row->entry_leak) * step->leak;
  const vec loop_leak = splat(row->initial) * step->leak, loop_prob = splat(row->loop_prob);
  const float *entry_x = at_place(step->x, row->entry_pdf);
  const float *loop_x = at_place(step->x, row->loop_pdf);
  UNROLLED_FOR (p, PARTS) {
    const size_t lane = p * WIDTH, at = state * LANES + lane;
    const vec scale = load(step->scale.of + lane);
    const vec entry = load(entry_x + lane) * multiply_add(scale, product[p], entry_leak);
    const vec leaked = multiply_add(scale, load(step->alpha + at), loop_leak);
    const vec alpha = multiply_add(load(loop_x + lane) * loop_prob, leaked, entry);
    store(step->next + at, alpha);
    if (step->kept != NULL) store(step->kept + state * step->stride + lane, alpha);
    total->recent[p] += alpha;
  }
}

INLINE chl_lanes forward_as(const chl_forward_step *arguments, float *kept) {
  _Alignas(CACHE_LINE) chl_forward_step step = *arguments;  // A copy, so no store aliases it.
  step.kept = kept;
  const size_t num_states = (size_t)step.plan->num_states;
  const chl_cpu_group *group = step.plan->incoming.groups;
  const chl_cpu_bundle *bundles = step.plan->incoming.bundles;
  state_sum total = {0};
  for (size_t first = 0; first < num_states; first += CHL_GROUP_ROWS, group++) {
    vec products[CHL_GROUP_ROWS][PARTS];
    UNROLLED_FOR (r, CHL_GROUP_ROWS) {
      if (LANES > 1) {
        prefetch(step.alpha + (first + r) * LANES, STREAM_AHEAD);
        prefetch(step.next + (first + r) * LANES, STREAM_AHEAD);
      }
      if (kept != NULL) prefetch(kept + (first + r) * step.stride, STREAM_AHEAD);
      prefetch_pdfs(step.x, &group[GROUPS_AHEAD].rows[r]);
      UNROLLED_FOR (p, PARTS) products[r][p] = splat(0);
    }
    bundles = multiply_group(products, bundles, group->length, step.alpha);
    UNROLLED_FOR (r, CHL_GROUP_ROWS) {
      finish_alpha(&total, &step, &group->rows[r], first + r, products[r]);
    }
    close_run(&total, first);
  }
  return end_sum(&total);
}

static chl_lanes forward_by_matrix(const chl_forward_step *step) {
  find_hub_values(step->alpha, &step->plan->hub_incoming);
  return step->kept == NULL ? forward_as(step, NULL) : forward_as(step, step->kept);
}

INLINE const float *kept_at(const float *kept, size_t stride, size_t place) {
  return stride == LANES ? at_place(kept, place) : kept + place / CHL_PLACE_UNIT * stride;
}

typedef struct {
  state_sum d, occupancy, betas;
} backward_sums;

// `h` is the row's own.
INLINE void finish_beta(backward_sums *sums, const chl_backward_step *step, chl_cpu_row row,
                        float *h, const vec product[PARTS]) {
  const vec initial = splat(row.initial), loop_leak = initial * step->leak;
  const float *alphas = kept_at(step->alpha, step->stride, row.place);
  const float *earlier = kept_at(step->earlier_alpha, step->stride, row.place);
  UNROLLED_FOR (p, PARTS) {
    const size_t lane = p * WIDTH;
    const vec scale = load(step->scale.of + lane), offset = load(step->offset.of + lane);
    const vec beta = at_most(multiply_add(scale, product[p], offset), CHL_MAX_BETA);
    const vec stay = load(at_place(step->x, row.loop_pdf) + lane) * row.loop_prob;
    const vec g = load(at_place(step->x, row.entry_pdf) + lane) * beta, looped = stay * beta;
    sums->d.recent[p] =
        multiply_add(splat(row.entry_leak), g, multiply_add(initial, looped, sums->d.recent[p]));
    if (step->guarded) sums->betas.recent[p] += beta;

    // This undoes the last operation of finish_alpha, so only that one's rounding is left.
    const vec alpha = load(alphas + lane);
    const vec leaked =
        multiply_add(load(step->earlier_scale.of + lane), load(earlier + lane), loop_leak);
    const vec entry = multiply_add(-stay, leaked, alpha);
    float *loop_posterior = at_place(step->posteriors, row.loop_pdf) + lane;
    float *entry_posterior = at_place(step->posteriors, row.entry_pdf) + lane;
    store(loop_posterior, multiply_add(looped, leaked, load(loop_posterior)));
    store(entry_posterior, multiply_add(entry, beta, load(entry_posterior)));
    sums->occupancy.recent[p] = multiply_add(alpha, beta, sums->occupancy.recent[p]);
    store(at_place(step->earlier_g, row.place) + lane, g);
    store(h + lane, looped);
  }
}

INLINE void prefetch_for_beta(const chl_backward_step *step, const chl_cpu_row *ahead,
                              const float *h) {
  if (LANES == 1) return;
  prefetch(h, STREAM_AHEAD);
  prefetch(kept_at(step->alpha, step->stride, ahead->place), 0);
  prefetch(kept_at(step->earlier_alpha, step->stride, ahead->place), 0);
  if (step->stride != LANES) {  // A state's kept alphas may then lie across two lines.
    prefetch(kept_at(step->alpha, step->stride, ahead->place), LANES * sizeof(float) - 1);
    prefetch(kept_at(step->earlier_alpha, step->stride, ahead->place), LANES * sizeof(float) - 1);
    prefetch_place(step->earlier_g, ahead->place);
  }
  prefetch_pdfs(step->x, ahead);
  prefetch_pdfs(step->posteriors, ahead);
}

INLINE chl_backward_sums backward_as(const chl_backward_step *arguments, size_t stride,
                                     bool guarded) {
  _Alignas(CACHE_LINE) chl_backward_step step = *arguments;  // A copy, so no store aliases it.
  step.stride = stride;
  step.guarded = guarded;
  const size_t num_states = (size_t)step.plan->num_states;
  const chl_cpu_group *group = step.plan->outgoing.groups;
  const chl_cpu_bundle *bundles = step.plan->outgoing.bundles;
  backward_sums sums = {0};
  for (size_t first = 0; first < num_states; first += CHL_GROUP_ROWS, group++) {
    float *h = step.h + first * LANES;
    vec products[CHL_GROUP_ROWS][PARTS];
    UNROLLED_FOR (r, CHL_GROUP_ROWS) {
      UNROLLED_FOR (p, PARTS) products[r][p] = load(h + r * LANES + p * WIDTH);
    }
    bundles = multiply_group(products, bundles, group->length, step.g);
    UNROLLED_FOR (r, CHL_GROUP_ROWS) {
      prefetch_for_beta(&step, &group[GROUPS_AHEAD].rows[r], h + r * LANES);
      finish_beta(&sums, &step, group->rows[r], h + r * LANES, products[r]);
    }
    close_run(&sums.d, first);
    close_run(&sums.occupancy, first);
  }
  return (chl_backward_sums){end_sum(&sums.d), end_sum(&sums.occupancy), end_sum(&sums.betas)};
}

// A full block gets code in which the stride and the guard are constants.
static chl_backward_sums backward_by_matrix(const chl_backward_step *step) {
  find_hub_values(step->g, &step->plan->hub_outgoing);
  if (step->stride != LANES) return backward_as(step, step->stride, true);
  return step->guarded ? backward_as(step, LANES, true) : backward_as(step, LANES, false);
}

#endif
