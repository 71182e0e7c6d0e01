// The one graph type. Its topology is fixed once built; labels and weights may change in place.
#ifndef CHL_FST_FST_H
#define CHL_FST_FST_H

#include "fst/weight.h"

// Selects the file format.
typedef enum { CHL_FST_TROPICAL, CHL_FST_LATTICE, CHL_FST_COMPACT_LATTICE } chl_fst_kind;

enum { CHL_NO_STATE = -1, CHL_EPSILON = 0 };

typedef struct {
  int32_t ilabel, olabel, next;
  chl_weight weight;
} chl_arc;

// A zeroed graph is valid and empty.
typedef struct chl_fst {
  chl_fst_kind kind;
  int32_t num_states;
  int32_t start;      // Meaningless if chl_fst_is_empty.
  size_t *arc_begin;  // State s has arcs[arc_begin[s], arc_begin[s + 1]).
  chl_arc *arcs;
  chl_weight *final;
  chl_strings strings;
} chl_fst;

static inline bool chl_fst_is_empty(const chl_fst *fst) {
  return fst->num_states == 0 || fst->start == CHL_NO_STATE;
}

static inline size_t chl_fst_num_arcs(const chl_fst *fst) {
  return fst->num_states == 0 ? 0 : fst->arc_begin[fst->num_states];
}

static inline chl_arc *chl_arcs_begin(const chl_fst *fst, int32_t state) {
  return fst->arcs + fst->arc_begin[state];
}

static inline chl_arc *chl_arcs_end(const chl_fst *fst, int32_t state) {
  return fst->arcs + fst->arc_begin[state + 1];
}

static inline bool chl_fst_is_final(const chl_fst *fst, int32_t state) {
  return !chl_weight_is_zero(fst->final[state]);
}

// What messages call it.
static inline const char *chl_fst_noun(const chl_fst *fst) {
  return fst->kind == CHL_FST_TROPICAL ? "graph" : "lattice";
}

// Replaces `fst` with uninitialised arrays, for code that knows the sizes and fills them in order.
CHL_MUST_USE chl_status chl_fst_allocate(chl_fst *fst, chl_fst_kind kind, int32_t num_states,
                                         size_t num_arcs);
CHL_MUST_USE chl_status chl_fst_copy(chl_fst *out, const chl_fst *fst);
// Replaces `out` with `fst`, which is left empty.
void chl_fst_move(chl_fst *out, chl_fst *fst);
// Leaves the graph zeroed, and so tropical.
void chl_fst_clear(chl_fst *fst);
// Leaves the graph with no states and its kind unchanged.
void chl_fst_make_empty(chl_fst *fst);

bool chl_fst_is_acceptor(const chl_fst *fst);
bool chl_fst_has_output_epsilons(const chl_fst *fst);

// For algorithms that keep one label and one cost of each arc. Gives CHL_INVALID, with `algorithm`
// as the subject of the message, if that would lose something.
CHL_MUST_USE chl_status chl_fst_require_tropical_acceptor(const chl_fst *fst,
                                                          const char *algorithm);

// Fails with CHL_INVALID, naming the state, if a cost is NaN or minus infinity, or if only one of a
// weight's two costs is infinite. Algorithms end safely on such graphs, but with no useful result.
CHL_MUST_USE chl_status chl_fst_check_costs(const chl_fst *fst);

#endif
