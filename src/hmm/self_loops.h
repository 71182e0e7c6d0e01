// The self-loops of a decoding graph. They are added last, since they would keep it from being
// determinised. Until then a transition costs what it would if its state had no loop.
#ifndef CHL_HMM_SELF_LOOPS_H
#define CHL_HMM_SELF_LOOPS_H

#include "fst/fst.h"
#include "hmm/transition_model.h"

// The transition-id of the self-loop of the state that `id` leaves. Epsilon if that has none, or if
// `id` is epsilon.
int32_t chl_self_loop_of(const chl_transition_model *model, int32_t id);

// The cost of not taking that self-loop; 0 for epsilon.
float chl_cost_of_leaving(const chl_transition_model *model, int32_t loop);

// Adds self-loops to a transducer from transition-ids, with the costs of looping and of leaving
// multiplied by `scale`. If `reorder`, a loop follows the transition that leaves its state.
//
// A state that would need several loops gets a new state for each, joined to it by an epsilon, so
// the graph grows by at most a state and three arcs for each arc. See chl_add_self_loops for
// graphs that must have no epsilons.
CHL_MUST_USE chl_status chl_insert_self_loops(chl_fst *fst, const chl_transition_model *model,
                                              float scale, bool reorder);

#endif
