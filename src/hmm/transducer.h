// H and C of a decoding graph as one transducer, from transition-ids to phones, for any context
// width and topology. It has no self-loops, and is worked out only as far as it is used.
#ifndef CHL_HMM_TRANSDUCER_H
#define CHL_HMM_TRANSDUCER_H

#include "fst/lazy.h"
#include "hmm/context.h"

// Zero it and set the first four fields. It remembers what it has worked out from graph to graph,
// and after a failure is fit only for clearing.
typedef struct {
  const chl_tree *tree;
  const chl_transition_model *model;
  chl_span disambiguation;  // Symbols among the phones, in increasing order.
  float transition_scale;

  const chl_fst *phones;
  chl_intern units, places, entries;
  chl_ints unit;
  chl_bytes is_inside;  // By place.
  CHL_VEC(struct chl_hmm_step) steps;
  chl_sizes step_ends;  // By entry.
} chl_hmm_transducer;

// Its composition with a graph that reads phones and is not empty. The result borrows both.
//
// Negative input labels are markers, which keep the graph determinisable and should then become
// epsilons. They stand for disambiguation symbols, and for the phones that are read before the
// first one's right context is known. Expanding fails as chl_expand_phones does.
CHL_MUST_USE chl_status chl_hmm_compose(chl_lazy_fst *out, chl_hmm_transducer *transducer,
                                        const chl_fst *phones);

void chl_hmm_transducer_clear(chl_hmm_transducer *transducer);

#endif
