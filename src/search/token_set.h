// The tokens of a search with no graph, and how a frame's are merged, pruned and recorded.
#ifndef CHL_SEARCH_TOKEN_SET_H
#define CHL_SEARCH_TOKEN_SET_H

#include "chainlat/decoder.h"
#include "search/beam.h"
#include "search/token.h"
#include "search/trellis.h"

typedef CHL_VEC(chl_token) chl_token_array;

// A link that lost a merge, for the lattice.
typedef struct {
  chl_link link;
  uint32_t spelling_hash;
} chl_losing_link;

// A zeroed set needs its `trellis` before it is started.
typedef struct {
  chl_trellis *trellis;
  float beam, lattice_beam;
  size_t max_active;
  bool sums_alignments;  // Tokens that merge with the same words add their probabilities.
  chl_token_pruning pruning;

  chl_token_array active;  // The trellis's frontier. The best comes first, and costs 0.
  chl_token_array next;
  float cutoff;  // No dearer token will be kept in `next`.
  chl_token_table table;
  CHL_VEC(chl_losing_link) losers;
  chl_floats costs;
  chl_status status;
} chl_token_set;

CHL_MUST_USE chl_status chl_token_set_start(chl_token_set *set, const chl_token *first,
                                            const chl_search_options *options);
void chl_token_set_clear(chl_token_set *set);

// Open the set, offer it the successors of the active tokens, and close it to make them active.
// Closing reports any failure of the offers; it returns CHL_END, and changes nothing, if there were
// none.
CHL_MUST_USE chl_status chl_token_set_open(chl_token_set *set);
CHL_MUST_USE chl_status chl_token_set_close(chl_token_set *set);

// Where to write a token, which must cost less than the cutoff, before offering it.
static inline chl_token *chl_token_set_draft(chl_token_set *set) {
  return &set->next.data[set->next.size];
}

void chl_token_set_offer(chl_token_set *set);

#endif
