#include "fst/fst.h"

chl_status chl_fst_allocate(chl_fst *fst, chl_fst_kind kind, int32_t num_states, size_t num_arcs) {
  chl_fst_clear(fst);
  fst->kind = kind;
  fst->arc_begin = chl_alloc((size_t)num_states + 1, sizeof *fst->arc_begin);
  fst->arcs = chl_alloc(num_arcs, sizeof *fst->arcs);
  fst->final = chl_alloc((size_t)num_states, sizeof *fst->final);
  if (fst->arc_begin == NULL || fst->arcs == NULL || fst->final == NULL) {
    chl_fst_make_empty(fst);
    return CHL_NOMEM;
  }
  fst->num_states = num_states;
  fst->arc_begin[0] = 0;
  fst->arc_begin[num_states] = num_arcs;
  return CHL_OK;
}

chl_status chl_fst_copy(chl_fst *out, const chl_fst *fst) {
  const size_t num_states = (size_t)fst->num_states, num_arcs = chl_fst_num_arcs(fst);
  CHL_TRY(chl_fst_allocate(out, fst->kind, fst->num_states, num_arcs));
  out->start = fst->start;
  if (num_states > 0) {
    memcpy(out->arc_begin, fst->arc_begin, (num_states + 1) * sizeof *fst->arc_begin);
    memcpy(out->final, fst->final, num_states * sizeof *fst->final);
  }
  if (num_arcs > 0) memcpy(out->arcs, fst->arcs, num_arcs * sizeof *fst->arcs);
  const chl_status status = chl_strings_copy(&out->strings, &fst->strings);
  if (status != CHL_OK) chl_fst_make_empty(out);
  return status;
}

void chl_fst_move(chl_fst *out, chl_fst *fst) {
  chl_fst_clear(out);
  *out = *fst;
  *fst = (chl_fst){0};
}

void chl_fst_clear(chl_fst *fst) {
  chl_free(fst->arc_begin);
  chl_free(fst->arcs);
  chl_free(fst->final);
  chl_strings_clear(&fst->strings);
  *fst = (chl_fst){0};
}

void chl_fst_make_empty(chl_fst *fst) {
  const chl_fst_kind kind = fst->kind;
  chl_fst_clear(fst);
  fst->kind = kind;
}

bool chl_fst_is_acceptor(const chl_fst *fst) {
  const size_t num_arcs = chl_fst_num_arcs(fst);
  for (size_t i = 0; i < num_arcs; i++) {
    if (fst->arcs[i].ilabel != fst->arcs[i].olabel) return false;
  }
  return true;
}

bool chl_fst_has_output_epsilons(const chl_fst *fst) {
  const size_t num_arcs = chl_fst_num_arcs(fst);
  for (size_t i = 0; i < num_arcs; i++) {
    if (fst->arcs[i].olabel == CHL_EPSILON) return true;
  }
  return false;
}

chl_status chl_fst_require_tropical_acceptor(const chl_fst *fst, const char *algorithm) {
  if (fst->kind != CHL_FST_TROPICAL) {
    return chl_fail(CHL_INVALID, "%s takes a tropical acceptor, not a lattice", algorithm);
  }
  if (chl_fst_is_acceptor(fst)) return CHL_OK;
  return chl_fail(CHL_INVALID, "%s takes an acceptor, not a transducer", algorithm);
}

static bool has_valid_costs(chl_weight weight) {
  return isfinite(weight.graph + weight.acoustic) ||
         (weight.graph == INFINITY && weight.acoustic == INFINITY);
}

static chl_status fail_on_costs(const char *owner, int32_t state, chl_weight weight) {
  const bool is_nan = isnan(weight.graph) || isnan(weight.acoustic);
  return chl_fail(CHL_INVALID, "%s of state %d has %s cost", owner, state,
                  is_nan ? "a NaN" : "an infinite");
}

chl_status chl_fst_check_costs(const chl_fst *fst) {
  for (int32_t s = 0; s < fst->num_states; s++) {
    if (!has_valid_costs(fst->final[s])) return fail_on_costs("the final weight", s, fst->final[s]);
    for (const chl_arc *arc = chl_arcs_begin(fst, s); arc != chl_arcs_end(fst, s); arc++) {
      if (!has_valid_costs(arc->weight)) return fail_on_costs("an arc", s, arc->weight);
    }
  }
  return CHL_OK;
}
