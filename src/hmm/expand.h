// From graphs of phones to graphs of transition-ids and pdfs. All are tropical acceptors.
//
// Self-loops are "reordered", as chain models require: a state's loop follows the transition that
// leaves it. Functions that take `max_states` give CHL_LIMIT beyond it.
#ifndef CHL_HMM_EXPAND_H
#define CHL_HMM_EXPAND_H

#include "fst/fst.h"
#include "hmm/tree.h"

// Whether an arc's cost includes that of its transition.
typedef enum { CHL_FREE_TRANSITIONS, CHL_WEIGHTED_TRANSITIONS } chl_transition_costs;

// Replaces each phone with the HMM that the tree gives it in its context, self-loops included. The
// result starts at state 0 and has no epsilons. With n phones of right context, an arc's cost is
// paid n phones early, where its phone becomes known.
//
// A phone that the tree or the model lacks, or a context for which they disagree, gives CHL_FORMAT:
// the files come from different systems, so no other graph can be trusted either.
CHL_MUST_USE chl_status chl_expand_phones(chl_fst *fst, const chl_tree *tree,
                                          const chl_transition_model *model,
                                          chl_transition_costs costs, int32_t max_states);

// Lets each transition be followed by the self-loop of its tuple, splitting states as needed. The
// labels must be transition-ids of the model.
CHL_MUST_USE chl_status chl_add_self_loops(chl_fst *fst, const chl_transition_model *model,
                                           chl_transition_costs costs, int32_t max_states);

// Gives CHL_INVALID unless each input label is epsilon or a transition-id of the model.
CHL_MUST_USE chl_status chl_check_transition_labels(const chl_fst *fst,
                                                    const chl_transition_model *model);

// Replaces both labels of each arc with the pdf + 1 of its checked input label. Epsilons stay.
void chl_relabel_to_pdfs(chl_fst *fst, const chl_transition_model *model);

#endif
