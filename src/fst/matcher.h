// Finds the arcs of a state that read a label. It is the second operand of a composition, checked
// once so that each of many small graphs can be composed with a large one.
#ifndef CHL_FST_MATCHER_H
#define CHL_FST_MATCHER_H

#include "fst/fst.h"

enum { CHL_NO_BACKOFF = -1 };

typedef struct {
  const chl_fst *fst;
  int32_t backoff_label;
} chl_matcher;

// Borrows `fst`, and gives CHL_INVALID unless it is sorted by input label. Takes linear time.
//
// An arc that reads `backoff_label`, which may be epsilon, is a failure transition (Allauzen, Mohri
// and Roark, 2003): it is taken only where nothing matches, or to end from a state that is not
// final. Two from one state, or a cycle of them, give CHL_INVALID.
CHL_MUST_USE chl_status chl_matcher_init(chl_matcher *matcher, const chl_fst *fst,
                                         int32_t backoff_label);

typedef struct {
  const chl_arc *begin, *end;
  chl_weight backoff;  // The costs of the failure transitions that lead to these arcs.
} chl_match;

// A binary search in each state that it tries. Epsilon finds the state's own epsilon arcs, unless
// those are failure transitions.
chl_match chl_matcher_find(const chl_matcher *matcher, int32_t state, int32_t label);

// The final weight of a state, or of the first final state that it backs off to.
chl_weight chl_matcher_final(const chl_matcher *matcher, int32_t state);

#endif
