// The recursions of band_numerator.h, for one instruction set. Each alpha has an exponent of its
// own, so no path is lost however long or improbable the utterance.
//
// The backward pass shares out occupancies, as log_numerator.c explains. Few tiles have any, so it
// is cheap, and so is recomputing the alphas that lead to them. That is why only checkpoints are
// kept, whatever the memory limit: they stay in the cache.
#include "base/log_math.h"
#include "base/simd/lanes.h"
#include "loss/cpu/kernels/band_plan.h"

#define LOG_2 0.693147180559945309417

// Exponents are exact while the magnitudes of a path's scores add up to less than this. One score
// must also be small enough for exp_scaled to be accurate.
static const double largest_path_score = 0x1p23 * LOG_2;
static const float largest_score = 1e4f;

static size_t slot_at(const chl_band_numerator *n, int32_t t) {
  return (size_t)chl_alpha_slot(t, n->interval) * row_length(n);
}

static float *occupancy_at(const chl_band_numerator *n, int32_t t) {
  return n->occupancy + (size_t)(t % 2) * row_length(n);
}

// The states from which a path can reach `range` in `frames` frames, and perhaps others.
static chl_state_range sources_of(const chl_band_numerator *n, chl_state_range range,
                                  int64_t frames) {
  return (chl_state_range){
      CHL_MAX(range.first - frames * n->reach_ahead, 0),
      CHL_MIN(range.last + frames * n->reach_back, n->task->graph.sizes.num_states - 1)};
}

// What the arcs of a frame read.
typedef struct {
  const void *outputs;
  int32_t type;
  const float *mantissas, *exponents;
} frame;

static frame frame_at(const chl_band_numerator *n, int32_t t) {
  const chl_numerator_task *task = n->task;
  return (frame){chl_tensor_row(task->outputs, task->sequence, t), task->outputs->type,
                 n->mantissas + slot_at(n, t), n->exponents + slot_at(n, t)};
}

// The sources' alphas times the arcs' probabilities. A zero's exponent may become -infinity.
INLINE scaled diagonal_term(const chl_band_numerator *n, const frame *f, int32_t d, int64_t first) {
  const int64_t source = first + n->offsets[d];
  return (scaled){load(f->mantissas + source) * load(weights_of(n, d)),
                  load(f->exponents + source) + load(weights_of(n, d) + WIDTH)};
}

INLINE scaled bundle_sum(const chl_band_numerator *n, const frame *f, const bundle *b,
                         int64_t first) {
  scaled sum = {splat(0), splat(-FLT_MAX)};
  for (int32_t d = b->begin; d < b->end; d++) {
    sum.exponent = larger(sum.exponent, diagonal_term(n, f, d, first).exponent);
  }
  for (int32_t d = b->begin; d < b->end; d++) {
    const scaled term = diagonal_term(n, f, d, first);
    sum.mantissa =
        multiply_add(term.mantissa, power_of_two(term.exponent - sum.exponent), sum.mantissa);
  }
  return sum;
}

// Returns the outputs' largest magnitudes. In a loop of its own, so that the long waits for the
// gathers and the polynomials overlap.
INLINE vec load_emissions(bundle *begin, const bundle *end, const frame *f) {
  vec largest = {0};
  for (bundle *b = begin; b < end; b++) {
    const vec y = gather(f->outputs, f->type, b->pdfs);
    const scaled x = exp_scaled(y);
    largest = larger(largest, (vec)((bits)y & 0x7fffffff));
    store(b->x_mantissas, x.mantissa);
    store(b->x_exponents, x.exponent);
  }
  return largest;
}

// Finds the alphas of `states` at time t + 1. Returns the largest magnitudes of the outputs read.
static vec forward_frame(const chl_band_numerator *numerator, int32_t t, chl_state_range states) {
  const chl_band_numerator n = *numerator;  // A copy, so no store aliases it.
  const frame f = frame_at(&n, t);
  float *mantissas = n.mantissas + slot_at(&n, t + 1),
        *exponents = n.exponents + slot_at(&n, t + 1);
  const int64_t first_tile = states.first / WIDTH, end_tile = states.last / WIDTH + 1;
  const vec largest = load_emissions(n.bundles + n.tile_bundles[first_tile],
                                     n.bundles + n.tile_bundles[end_tile], &f);
  for (int64_t tile = first_tile; tile < end_tile; tile++) {
    const bundle *begin = n.bundles + n.tile_bundles[tile];
    scaled alpha = {splat(1), splat(-FLT_MAX)};
    for (const bundle *b = begin; b != n.bundles + n.tile_bundles[tile + 1]; b++) {
      const scaled x = {load(b->x_mantissas), load(b->x_exponents)};
      const scaled term = multiply_scaled(bundle_sum(&n, &f, b, tile * WIDTH), x);
      alpha = b == begin ? term : add_scaled(alpha, term);
    }
    // A zero's mantissa may have underflowed, and must not become NaN.
    alpha = normalised((scaled){at_least(alpha.mantissa, 0x1p-20f), alpha.exponent});
    store(mantissas + tile * WIDTH, alpha.mantissa);
    store(exponents + tile * WIDTH, alpha.exponent);
  }
  return largest;
}

static chl_state_range final_states(const chl_numerator *graph) {
  chl_state_range range = {0, graph->sizes.num_states - 1};
  while (range.first < range.last && graph->final[range.first] == -INFINITY) range.first++;
  while (range.first < range.last && graph->final[range.last] == -INFINITY) range.last--;
  return range;
}

static double final_score(const chl_band_numerator *n, int64_t state) {
  const size_t at = slot_at(n, n->task->frames) + (size_t)state;
  if (n->exponents[at] <= -FLT_MAX) return -INFINITY;
  return log((double)n->mantissas[at]) + LOG_2 * n->exponents[at] + n->task->graph.final[state];
}

// Returns the log-probability, and leaves the occupancies of the last time.
static double end_forward(chl_band_numerator *n) {
  double log_prob = -INFINITY;
  for (int64_t s = n->occupied.first; s <= n->occupied.last; s++) {
    log_prob = chl_log_add(log_prob, final_score(n, s));
  }
  for (int64_t s = n->occupied.first; s <= n->occupied.last; s++) {
    occupancy_at(n, n->task->frames)[s] = expf((float)(final_score(n, s) - log_prob));
  }
  n->total_occupancy = 1;
  return log_prob;
}

// Only states between the start and the end are computed. Those that the start cannot yet reach
// still hold zeros; the stale values of those too far from the end never reach a final state.
static bool forward(double *log_prob, chl_band_numerator *n, const chl_numerator_task *task) {
  *n = (chl_band_numerator){
      .task = task,
      .interval = CHL_MAX(chl_shortest_interval(task->frames), 1),
      .num_tiles = (int32_t)CHL_DIVIDE_UP((int64_t)task->graph.sizes.num_states, WIDTH),
      .occupied = final_states(&task->graph),
  };
  float largest_cost;
  if (!make_plan(&largest_cost, n) || largest_cost > largest_score) return false;
  n->exponents[slot_at(n, 0)] = 0;
  vec largest = {0};
  for (int32_t t = 0; t < task->frames; t++) {
    chl_state_range states = sources_of(n, n->occupied, task->frames - t - 1);
    states.last = CHL_MIN(states.last, (t + INT64_C(1)) * n->reach_ahead);
    largest = larger(largest, forward_frame(n, t, states));
  }
  const double limit = largest_path_score / CHL_MAX(task->frames, 1) - largest_cost;
  if (any_lane((bits)(largest > (float)CHL_MIN(limit, largest_score)))) return false;
  *log_prob = end_forward(n);
  return true;
}

// Shares out a tile's occupancies at time t + 1. Returns their sums by lane.
INLINE vec backward_tile(const chl_band_numerator *n, const frame *f, float *occupancy,
                         int64_t tile, scaled per_alpha) {
  vec total = {0};
  const bundle *end = n->bundles + n->tile_bundles[tile + 1];
  for (const bundle *b = n->bundles + n->tile_bundles[tile]; b != end; b++) {
    const scaled x = exp_scaled(gather(f->outputs, f->type, b->pdfs));
    const vec factor = x.mantissa * per_alpha.mantissa, shift = x.exponent + per_alpha.exponent;
    vec sum = {0};
    for (int32_t d = b->begin; d < b->end; d++) {
      const scaled term = diagonal_term(n, f, d, tile * WIDTH);
      // An arc's term is at most its destination's alpha, unless that is stale and unoccupied.
      const vec power = power_of_two(at_most(at_least(term.exponent + shift, -90), 8));
      const vec share = factor * term.mantissa * power;
      float *sources = occupancy + tile * WIDTH + n->offsets[d];
      store(sources, load(sources) + share);
      sum += share;
    }
    float shares[WIDTH];
    store(shares, sum);
    UNROLLED_FOR (lane, WIDTH) n->task->posteriors[b->columns[lane]] += shares[lane];
    total += sum;
  }
  return total;
}

static void recompute_segment(const chl_band_numerator *n, int32_t end) {
  for (int32_t t = end - n->interval; t + 1 < end; t++) {
    forward_frame(n, t, sources_of(n, n->occupied, end - t - 1));
  }
}

static void backward_frame(chl_band_numerator *numerator, int32_t t) {
  const chl_band_numerator n = *numerator;  // A copy, so no store aliases it.
  if (t + 1 < n.task->frames && (t + 1) % n.interval == 0) recompute_segment(&n, t + 1);
  const frame f = frame_at(&n, t);
  const float *next_mantissas = n.mantissas + slot_at(&n, t + 1);
  const float *next_exponents = n.exponents + slot_at(&n, t + 1);
  float *later = occupancy_at(&n, t + 1), *occupancy = occupancy_at(&n, t);
  chl_state_range occupied = {INT32_MAX, 0};
  vec total = {0};
  for (int64_t first = n.occupied.first / WIDTH * WIDTH; first <= n.occupied.last; first += WIDTH) {
    const vec given = load(later + first);
    const bits matters = (bits)(given >= CHL_NEGLIGIBLE_OCCUPANCY);
    store(later + first, splat(0));
    if (!any_lane(matters)) continue;
    const scaled per_alpha = {
        (vec)((bits)given & matters) / (load(next_mantissas + first) * n.total_occupancy),
        -load(next_exponents + first)};
    total += backward_tile(&n, &f, occupancy, first / WIDTH, per_alpha);
    occupied = (chl_state_range){CHL_MIN(occupied.first, first), first + WIDTH - 1};
  }
  numerator->occupied = sources_of(&n, occupied, 1);
  numerator->total_occupancy = sum_lanes(total);
}

const chl_band_kernels WITH_ISA(chl_band) = {forward, backward_frame};
