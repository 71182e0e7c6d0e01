// A tropical transducer that is never stored: a state's arcs are worked out when they are asked
// for.
#ifndef CHL_FST_LAZY_H
#define CHL_FST_LAZY_H

#include "base/vec.h"

typedef struct {
  uint64_t next;
  int32_t ilabel, olabel;
  float cost;
} chl_lazy_arc;

typedef CHL_VEC(chl_lazy_arc) chl_lazy_arcs;

// A state is any number but UINT64_MAX.
typedef struct {
  uint64_t start;
  void *context;
  // Appends the state's arcs, and sets its final cost, which is infinite if it is not final.
  chl_status (*expand)(chl_lazy_arcs *arcs, float *final, void *context, uint64_t state);
} chl_lazy_fst;

#endif
