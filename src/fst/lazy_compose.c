// A state packs a state of each operand and the bit of the sequence filter: see compose.c.
#include "fst/lazy_compose.h"

#include "fst/sort.h"

static inline uint64_t pack(int32_t first, int32_t second, bool first_waits) {
  return (uint64_t)first << 32 | (uint64_t)second << 1 | first_waits;
}

static inline chl_status add_joint_arc(chl_lazy_arcs *arcs, const chl_arc *a, const chl_arc *b,
                                       bool first_waits) {
  return chl_vec_push(arcs, (chl_lazy_arc){pack(a->next, b->next, first_waits), a->ilabel,
                                           b->olabel, a->weight.graph + b->weight.graph});
}

typedef struct {
  int32_t state;
  const chl_arc *begin, *labelled, *end;  // Epsilons come before `labelled`.
} side;

static inline side side_of(const chl_fst *fst, int32_t state, chl_fst_side labels) {
  return (side){state, chl_arcs_begin(fst, state), chl_arcs_find(fst, state, labels, 1),
                chl_arcs_end(fst, state)};
}

static chl_status add_matches(chl_lazy_arcs *arcs, const chl_operands *operands, side first,
                              side second) {
  if (first.end - first.labelled <= second.end - second.labelled) {
    for (const chl_arc *a = first.labelled; a != first.end; a++) {
      const chl_arc *b = chl_arcs_find(operands->second, second.state, CHL_INPUT_LABELS, a->olabel);
      for (; b != second.end && b->ilabel == a->olabel; b++) {
        CHL_TRY(add_joint_arc(arcs, a, b, false));
      }
    }
    return CHL_OK;
  }
  for (const chl_arc *b = second.labelled; b != second.end; b++) {
    const chl_arc *a = chl_arcs_find(operands->first, first.state, CHL_OUTPUT_LABELS, b->ilabel);
    for (; a != first.end && a->olabel == b->ilabel; a++) CHL_TRY(add_joint_arc(arcs, a, b, false));
  }
  return CHL_OK;
}

static chl_status expand(chl_lazy_arcs *arcs, float *final, void *context, uint64_t state) {
  const chl_operands *operands = context;
  const side first = side_of(operands->first, (int32_t)(state >> 32), CHL_OUTPUT_LABELS);
  const int32_t second_state = (int32_t)((uint32_t)state >> 1);
  const bool first_waits = state & 1;
  const chl_arc second_stays = {CHL_EPSILON, CHL_EPSILON, second_state, CHL_WEIGHT_ONE};
  for (const chl_arc *a = first.begin; a != first.labelled && !first_waits; a++) {
    CHL_TRY(add_joint_arc(arcs, a, &second_stays, false));
  }
  *final = operands->first->final[first.state].graph;
  if (first.labelled == first.end && *final == INFINITY) return CHL_OK;

  *final += operands->second->final[second_state].graph;
  const side second = side_of(operands->second, second_state, CHL_INPUT_LABELS);
  const chl_arc first_stays = {CHL_EPSILON, CHL_EPSILON, first.state, CHL_WEIGHT_ONE};
  for (const chl_arc *b = second.begin; b != second.labelled; b++) {
    CHL_TRY(add_joint_arc(arcs, &first_stays, b, first.begin != first.labelled));
  }
  return add_matches(arcs, operands, first, second);
}

chl_lazy_fst chl_lazy_composition(chl_operands *operands) {
  return (chl_lazy_fst){pack(operands->first->start, operands->second->start, false), operands,
                        expand};
}
