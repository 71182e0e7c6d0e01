// The arcs of a tropical acceptor in a small form, for algorithms that sort and compare them.
#ifndef CHL_FST_ACCEPTOR_ARCS_H
#define CHL_FST_ACCEPTOR_ARCS_H

#include "base/vec.h"

typedef struct {
  int32_t label, next;
  float cost;
} chl_acceptor_arc;

typedef CHL_VEC(chl_acceptor_arc) chl_acceptor_arcs;

// By label, then destination, then cost.
void chl_sort_acceptor_arcs(chl_acceptor_arc *arcs, size_t count);

#endif
