#include "fst/reverse.h"

// Sets ends[s] to where the arcs that enter s will end. Placing each arc then counts it down.
static void find_arc_ends(size_t *ends, int32_t num_states, const chl_fst *fst) {
  memset(ends, 0, (size_t)num_states * sizeof *ends);
  for (size_t i = 0; i < chl_fst_num_arcs(fst); i++) ends[fst->arcs[i].next]++;
  for (int32_t s = 1; s < num_states; s++) ends[s] += ends[s - 1];
}

static chl_weight costs_of(chl_weight weight) {
  return (chl_weight){weight.graph, weight.acoustic, 0};
}

// Leaves room for `spare_states` more states, the first of which gets `spare_arcs` arcs.
static chl_status turn_arcs(chl_fst *out, const chl_fst *fst, int32_t spare_states,
                            size_t spare_arcs) {
  CHL_TRY(chl_fst_allocate(out, fst->kind, fst->num_states + spare_states,
                           chl_fst_num_arcs(fst) + spare_arcs));
  find_arc_ends(out->arc_begin, out->num_states, fst);
  for (int32_t s = out->num_states - 1; s >= 0; s--) {
    out->final[s] = s == fst->start ? CHL_WEIGHT_ONE : CHL_WEIGHT_ZERO;
    if (s >= fst->num_states) continue;
    for (size_t i = fst->arc_begin[s + 1]; i-- > fst->arc_begin[s];) {
      const chl_arc arc = fst->arcs[i];
      out->arcs[--out->arc_begin[arc.next]] =
          (chl_arc){arc.ilabel, arc.olabel, s, costs_of(arc.weight)};
    }
  }
  out->start = CHL_NO_STATE;
  return CHL_OK;
}

chl_status chl_fst_reverse_arcs(chl_fst *out, const chl_fst *fst) {
  return turn_arcs(out, fst, 0, 0);
}

chl_status chl_fst_list_sources(chl_sources *out, const chl_fst *fst, chl_arena *arena) {
  out->begin = chl_arena_array(arena, size_t, (size_t)fst->num_states + 1);
  out->states = chl_arena_array(arena, int32_t, chl_fst_num_arcs(fst));
  CHL_TRY(arena->status);
  find_arc_ends(out->begin, fst->num_states, fst);
  out->begin[fst->num_states] = chl_fst_num_arcs(fst);
  for (int32_t s = 0; s < fst->num_states; s++) {
    for (size_t i = fst->arc_begin[s]; i < fst->arc_begin[s + 1]; i++) {
      out->states[--out->begin[fst->arcs[i].next]] = s;
    }
  }
  return CHL_OK;
}

chl_status chl_fst_reverse(chl_fst *fst) {
  if (chl_fst_is_empty(fst)) return CHL_OK;
  size_t num_final = 0;
  for (int32_t s = 0; s < fst->num_states; s++) num_final += chl_fst_is_final(fst, s);
  chl_fst out = {0};
  CHL_TRY(turn_arcs(&out, fst, 1, num_final));
  out.start = fst->num_states;
  chl_arc *arc = chl_arcs_begin(&out, out.start);
  for (int32_t s = 0; s < fst->num_states; s++) {
    if (!chl_fst_is_final(fst, s)) continue;
    *arc++ = (chl_arc){CHL_EPSILON, CHL_EPSILON, s, costs_of(fst->final[s])};
  }
  chl_fst_move(fst, &out);
  return CHL_OK;
}
