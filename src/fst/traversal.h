// Builds a large tropical graph in the order of a depth-first search, so that a state tends to lie
// beside those it leads to and arcs are never moved.
//
// The caller names states by small numbers of its own. It names the start, and then takes each
// named state in turn and gives it its arcs, which name others.
#ifndef CHL_FST_TRAVERSAL_H
#define CHL_FST_TRAVERSAL_H

#include "fst/fst.h"

// A zeroed traversal is empty.
typedef struct {
  chl_ints waiting;  // Names.
  chl_ints numbers;  // By name: 0 if unseen, -1 if waiting, else 1 + the state in the result.
  chl_sizes arc_begin;
  CHL_VEC(chl_arc) arcs;
  CHL_VEC(chl_weight) final;
} chl_traversal;

CHL_MUST_USE chl_status chl_traversal_name(chl_traversal *traversal, int32_t name);

// Begins the next state, which is not final, or returns CHL_END.
CHL_MUST_USE chl_status chl_traversal_next(int32_t *name, chl_traversal *traversal);

// These are for the state that was begun last.
static inline void chl_traversal_set_final(chl_traversal *traversal, float cost) {
  traversal->final.data[traversal->final.size - 1] = chl_tropical(cost);
}

CHL_MUST_USE static inline chl_status chl_traversal_add_arc(chl_traversal *traversal,
                                                            int32_t ilabel, int32_t olabel,
                                                            float cost, int32_t name) {
  CHL_TRY(chl_traversal_name(traversal, name));
  return chl_vec_push(&traversal->arcs, (chl_arc){ilabel, olabel, name, chl_tropical(cost)});
}

// Clears the traversal. If `status` is the CHL_END of chl_traversal_next, its graph replaces `out`;
// otherwise that is returned.
CHL_MUST_USE chl_status chl_traversal_finish(chl_fst *out, chl_traversal *traversal,
                                             chl_status status);

#endif
