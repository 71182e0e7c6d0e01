// A frame of den_graph.h's recursion, arc by arc, for a graph that has no matrix form. The scaling
// is that of den_matrix.h. Here h(t, i) is the sum over i's arcs of prob * x * b(t + 1, next), and
// the array for g holds b.
#ifndef CHL_LOSS_CPU_KERNELS_ARC_STEPS_H
#define CHL_LOSS_CPU_KERNELS_ARC_STEPS_H

#include "loss/cpu/kernels/states.h"

static chl_lanes forward_by_arcs(const chl_forward_step *step) {
  const chl_den_graph *graph = step->plan->graph;
  const size_t num_states = (size_t)step->plan->num_states;
  memset(step->next, 0, num_states * LANES * sizeof(float));
  for (size_t i = 0; i < (size_t)graph->num_states; i++) {
    vec leaked[PARTS];
    UNROLLED_FOR (p, PARTS) {
      leaked[p] = load(step->scale.of + p * WIDTH) * load(step->alpha + i * LANES + p * WIDTH) +
                  step->leak * graph->initial[i];
    }
    for (size_t a = graph->arc_begin[i]; a < graph->arc_begin[i + 1]; a++) {
      const chl_den_arc arc = graph->arcs[a];
      UNROLLED_FOR (p, PARTS) {
        float *next = step->next + (size_t)arc.next * LANES + p * WIDTH;
        const vec factor = arc.prob * load(step->x + (size_t)arc.pdf * LANES + p * WIDTH);
        store(next, multiply_add(leaked[p], factor, load(next)));
      }
    }
  }
  if (step->kept != NULL) keep(step->kept, step->next, num_states, step->stride);
  return sum_array(step->next, num_states);
}

static chl_backward_sums backward_by_arcs(const chl_backward_step *step) {
  const chl_den_graph *graph = step->plan->graph;
  float *beta = step->earlier_g;
  for (size_t i = 0; i < (size_t)graph->num_states; i++) {
    UNROLLED_FOR (p, PARTS) {
      const size_t lane = p * WIDTH, at = i * LANES + lane;
      const vec scale = load(step->scale.of + lane), offset = load(step->offset.of + lane);
      store(beta + at, at_most(multiply_add(scale, load(step->h + at), offset), CHL_MAX_BETA));
    }
  }
  state_sum d = {0}, occupancy = {0};
  for (size_t i = 0; i < (size_t)graph->num_states; i++) {
    vec leaked[PARTS], h[PARTS] = {0};
    UNROLLED_FOR (p, PARTS) {
      const vec alpha = load(step->earlier_alpha + i * step->stride + p * WIDTH);
      leaked[p] = load(step->earlier_scale.of + p * WIDTH) * alpha + step->leak * graph->initial[i];
    }
    for (size_t a = graph->arc_begin[i]; a < graph->arc_begin[i + 1]; a++) {
      const chl_den_arc arc = graph->arcs[a];
      UNROLLED_FOR (p, PARTS) {
        const size_t pdf = (size_t)arc.pdf * LANES + p * WIDTH;
        const vec term =
            arc.prob * load(step->x + pdf) * load(beta + (size_t)arc.next * LANES + p * WIDTH);
        h[p] += term;
        store(step->posteriors + pdf, multiply_add(term, leaked[p], load(step->posteriors + pdf)));
      }
    }
    UNROLLED_FOR (p, PARTS) {
      store(step->h + i * LANES + p * WIDTH, h[p]);
      d.recent[p] += graph->initial[i] * h[p];
      occupancy.recent[p] += leaked[p] * h[p];
    }
    close_run(&d, i);
    close_run(&occupancy, i);
  }
  return (chl_backward_sums){end_sum(&d), end_sum(&occupancy),
                             sum_array(beta, (size_t)graph->num_states)};
}

#endif
