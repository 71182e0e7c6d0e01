// Lays out a numerator's memory and sorts its arcs into the diagonals of band_numerator.h.
#ifndef CHL_LOSS_CPU_KERNELS_BAND_PLAN_H
#define CHL_LOSS_CPU_KERNELS_BAND_PLAN_H

#include "base/macros.h"
#include "base/simd/scaled.h"
#include "loss/checkpoints.h"
#include "loss/cpu/band_numerator.h"

typedef struct chl_bundle {
  int32_t pdfs[WIDTH], columns[WIDTH];
  float x_mantissas[WIDTH], x_exponents[WIDTH];  // exp(output), at the frame in hand.
  int32_t begin, end;                            // Of its diagonals.
} bundle;

enum {
  MOST_INCOMING_ARCS = 64,  // The bits of a mask.
  DIAGONAL_BYTES = 2 * sizeof(vec) + sizeof(int32_t),
};

typedef struct {
  chl_band_numerator *n;
  int32_t num_bundles, num_diagonals;
  int32_t most_bundles, most_diagonals;
  float largest_cost;  // In magnitude.
} planner;

static size_t row_length(const chl_band_numerator *n) { return (size_t)n->num_tiles * WIDTH; }

static float *fill(float *array, size_t count, float value) {
  for (size_t i = 0; i < count; i += WIDTH) store(array + i, splat(value));
  return array + count;
}

// A diagonal's load may overhang a row by less than a vector, in lanes that have no arc. So each
// array of rows has a margin at both ends, and all its values are numbers from the start.
static bool place_arrays(planner *p) {
  chl_band_numerator *n = p->n;
  const chl_numerator_task *task = n->task;
  const int64_t slots = chl_alpha_slots(task->frames, n->interval);
  const size_t alphas = (size_t)slots * row_length(n) + 2 * (size_t)WIDTH;
  const size_t occupancies = 2 * row_length(n) + 2 * (size_t)WIDTH;
  // Allows for a longer sequence needing one slot fewer, for the posteriors' share of the cells,
  // and for alignment.
  const int64_t room = chl_sequence_cells(&task->graph.sizes) * (slots + CHL_SPARE_TIMES - 2) * 8 -
                       (int64_t)(2 * alphas + occupancies + (size_t)n->num_tiles + 1) * 4 -
                       CACHE_LINE;
  const int64_t pairs = room / (int64_t)(2 * DIAGONAL_BYTES + sizeof(bundle));
  if (pairs < CHL_MAX(n->num_tiles, 1)) return false;
  p->most_bundles = (int32_t)CHL_MIN(pairs, INT32_MAX / 2);
  p->most_diagonals = 2 * p->most_bundles;

  float *next = (float *)((char *)task->memory + -(uintptr_t)task->memory % CACHE_LINE);
  n->mantissas = next + WIDTH;
  next = fill(next, alphas, 1);
  n->exponents = next + WIDTH;
  next = fill(next, alphas, -FLT_MAX);
  n->occupancy = next + WIDTH;
  n->weights = fill(next, occupancies, 0);
  n->offsets = (int32_t *)(n->weights + (size_t)p->most_diagonals * 2 * WIDTH);
  n->tile_bundles = n->offsets + p->most_diagonals;
  n->bundles = (bundle *)(n->tile_bundles + n->num_tiles + 1);
  return true;
}

static float *weights_of(const chl_band_numerator *n, int32_t diagonal) {
  return n->weights + (size_t)diagonal * 2 * WIDTH;
}

// Until the plan is finished, a diagonal holds log-probabilities.
static bool add_arc(planner *p, const bundle *b, int32_t state, const chl_packed_arc *arc) {
  if (arc->log_prob == -INFINITY) return true;
  chl_band_numerator *n = p->n;
  const int32_t offset = arc->state - state, lane = state % WIDTH;
  int32_t d = b->begin;
  while (d < p->num_diagonals && (n->offsets[d] != offset || weights_of(n, d)[lane] != -INFINITY)) {
    d++;
  }
  if (d == p->num_diagonals) {
    if (d == p->most_diagonals) return false;
    n->offsets[p->num_diagonals++] = offset;
    store(weights_of(n, d), splat(-INFINITY));
    n->reach_ahead = CHL_MAX(n->reach_ahead, -offset);
    n->reach_back = CHL_MAX(n->reach_back, offset);
  }
  weights_of(n, d)[lane] = arc->log_prob;
  p->largest_cost = CHL_MAX(p->largest_cost, fabsf(arc->log_prob));
  return true;
}

// Adds the first of the state's arcs that is `left`, and those with the same column.
static bool add_lane(planner *p, bundle *b, int32_t state, uint64_t *left) {
  const chl_numerator *graph = &p->n->task->graph;
  const chl_packed_arc *arcs = graph->in_arcs + graph->in_begin[state];
  const int32_t column = arcs[__builtin_ctzll(*left)].column;
  b->columns[state % WIDTH] = column;
  for (uint64_t rest = *left; rest != 0; rest &= rest - 1) {
    const int a = __builtin_ctzll(rest);
    if (arcs[a].column != column) continue;
    if (!add_arc(p, b, state, &arcs[a])) return false;
    *left &= ~(UINT64_C(1) << a);
  }
  return true;
}

static bool plan_tile(planner *p, int32_t first) {
  const chl_numerator *graph = &p->n->task->graph;
  const int32_t count = CHL_MIN(WIDTH, graph->sizes.num_states - first);
  uint64_t left[WIDTH], any_left = 0;
  for (int32_t lane = 0; lane < count; lane++) {
    const int32_t arcs = graph->in_begin[first + lane + 1] - graph->in_begin[first + lane];
    if (arcs >= MOST_INCOMING_ARCS) return false;
    any_left |= left[lane] = (UINT64_C(1) << arcs) - 1;
  }
  while (any_left != 0) {
    if (p->num_bundles == p->most_bundles) return false;
    bundle *b = &p->n->bundles[p->num_bundles];
    *b = (bundle){.begin = p->num_diagonals};
    any_left = 0;
    for (int32_t lane = 0; lane < count; lane++) {
      if (left[lane] != 0 && !add_lane(p, b, first + lane, &left[lane])) return false;
      any_left |= left[lane];
    }
    for (int lane = 0; lane < WIDTH; lane++) b->pdfs[lane] = graph->column_pdfs[b->columns[lane]];
    b->end = p->num_diagonals;
    p->num_bundles += b->end > b->begin;
  }
  return true;
}

// Returns false if the plan does not fit.
static bool make_plan(float *largest_cost, chl_band_numerator *n) {
  planner p = {.n = n};
  if (!place_arrays(&p)) return false;
  n->tile_bundles[0] = 0;
  for (int32_t tile = 0; tile < n->num_tiles; tile++) {
    if (!plan_tile(&p, tile * WIDTH)) return false;
    n->tile_bundles[tile + 1] = p.num_bundles;
  }
  for (int32_t d = 0; d < p.num_diagonals; d++) {
    const vec log_prob = load(weights_of(n, d));
    const scaled weight = select_scaled((bits)(log_prob > -INFINITY), exp_scaled(log_prob),
                                        (scaled){splat(1), splat(-FLT_MAX)});
    store(weights_of(n, d), weight.mantissa);
    store(weights_of(n, d) + WIDTH, weight.exponent);
  }
  *largest_cost = p.largest_cost;
  return true;
}

#endif
