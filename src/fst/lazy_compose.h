// The composition of two large tropical graphs, such as a lexicon and a grammar, as a lazy graph.
// Unlike chl_fst_compose it stores nothing, so it cannot remove dead ends.
#ifndef CHL_FST_LAZY_COMPOSE_H
#define CHL_FST_LAZY_COMPOSE_H

#include "fst/fst.h"
#include "fst/lazy.h"

// Neither is empty. The first is sorted by output label and the second by input label.
typedef struct {
  const chl_fst *first, *second;
} chl_operands;

// Borrows `operands`. At each pair of states, the one with fewer arcs is searched for in the other.
chl_lazy_fst chl_lazy_composition(chl_operands *operands);

#endif
