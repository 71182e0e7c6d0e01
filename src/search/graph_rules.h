// What the searches over a graph on the CPU and on CUDA share, so that both keep the same tokens.
#ifndef CHL_SEARCH_GRAPH_RULES_H
#define CHL_SEARCH_GRAPH_RULES_H

#include <math.h>

#include "base/macros.h"
#include "chainlat/decoder.h"
#include "gpu/portable.h"

typedef struct {
  // Its emitting arcs, and then its epsilon arcs, which end at the next state's first arc.
  int32_t first_arc, first_epsilon;
  int32_t height;  // The most epsilon arcs that a path from here can take in a row.
  float final_cost;
} chl_frozen_state;

typedef struct {
  int32_t next;
  float cost;
  int32_t column;  // Of the outputs. Meaningless for an epsilon arc.
} chl_frozen_arc;

// The rank of the token whose cost is a frame's cutoff, or -1 if the beam is. `within` counts the
// tokens that the beam would keep.
CHL_PORTABLE int32_t chl_cutoff_rank(const chl_search_options *options, int32_t within) {
  if (within > options->max_active) return options->max_active;
  const int32_t least = CHL_MIN(options->max_active, options->min_active);
  return within > least ? -1 : least;
}

// When min_active has widened the beam, most candidates would become tokens that the next frame
// drops. So they are merged cheapest first, by a histogram, only until there are enough tokens.
enum { CHL_BINS_PER_BEAM = 32, CHL_NUM_BINS = 8 * CHL_BINS_PER_BEAM };

CHL_PORTABLE bool chl_merges_by_bins(const chl_search_options *options, float frame_beam,
                                     size_t candidates) {
  return frame_beam > options->beam && candidates > 2 * (size_t)options->min_active;
}

CHL_PORTABLE float chl_bin_width(const chl_search_options *options) {
  return options->beam / CHL_BINS_PER_BEAM;
}

// `excess` is over the best candidate's cost.
CHL_PORTABLE int chl_bin_of(float excess, float bins_per_cost) {
  const float bin = excess * bins_per_cost;
  return bin < CHL_NUM_BINS - 1 ? (int)bin : CHL_NUM_BINS - 1;
}

// How many more to merge. It is more than are lacking, since some will meet in one token.
CHL_PORTABLE size_t chl_candidates_needed(size_t min_active, size_t tokens) {
  return (min_active - tokens) * 3 / 2 + min_active / 4 + 1;
}

// The cost at which `bin` begins, but no more than `limit`.
CHL_PORTABLE float chl_bin_edge(int bin, float width, float best, float limit) {
  return bin < CHL_NUM_BINS ? fminf(best + CHL_PRODUCT((float)bin, width), limit) : limit;
}

#endif
