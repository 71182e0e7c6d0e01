// Supervision that says which phones come, but not when: one cyclic graph of pdf + 1. See Hadian et
// al., "End-to-end speech recognition using lattice-free MMI", Interspeech 2018.
#ifndef CHL_CHAIN_UNTIMED_H
#define CHL_CHAIN_UNTIMED_H

#include "base/random.h"
#include "chain/supervision.h"
#include "hmm/transition_model.h"

// Makes a chunk from chl_splitter_cut, whose labels must be the model's transition-ids,
// unconstrained: the same HMM states follow each other, for any number of frames each. The graph is
// deterministic and minimal, and `alignment_pdfs` gets a random path of the old one. Gives
// CHL_LIMIT if determinisation needs more than `max_states`.
CHL_MUST_USE chl_status chl_make_unconstrained(chl_supervision *supervision,
                                               const chl_transition_model *model,
                                               chl_random *random, int32_t max_states);

// Replaces `out` with the end-to-end supervision of a training graph, whose input labels are
// transition-ids and which is used up. Gives CHL_INVALID if the model lacks one of them.
CHL_MUST_USE chl_status chl_supervision_from_training_graph(chl_supervision *out, chl_fst *graph,
                                                            const chl_transition_model *model,
                                                            int32_t num_frames);

// Gives CHL_INVALID if even the shortest path of a graph without epsilons has over `num_frames`
// arcs.
CHL_MUST_USE chl_status chl_check_fits_frames(const chl_fst *fst, int32_t num_frames);

#endif
