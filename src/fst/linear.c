// Graphs that are one path.
#include "fst/paths.h"

static chl_status copy_string(chl_weight *weight, chl_fst *path, const chl_fst *fst) {
  return chl_strings_add(&weight->string, &path->strings,
                         chl_strings_get(&fst->strings, weight->string));
}

static chl_status copy_strings(chl_fst *path, const chl_fst *fst) {
  const size_t num_arcs = chl_fst_num_arcs(path);
  size_t num_symbols = chl_strings_get(&fst->strings, path->final[num_arcs].string).size;
  for (size_t i = 0; i < num_arcs; i++) {
    num_symbols += chl_strings_get(&fst->strings, path->arcs[i].weight.string).size;
  }
  if (num_symbols == 0) return CHL_OK;
  CHL_TRY(chl_vec_reserve(&path->strings.symbols, num_symbols));
  CHL_TRY(chl_vec_reserve(&path->strings.ends, num_arcs + 1));
  for (size_t i = 0; i < num_arcs; i++) CHL_TRY(copy_string(&path->arcs[i].weight, path, fst));
  return copy_string(&path->final[num_arcs], path, fst);
}

chl_status chl_fst_follow_route(chl_fst *path, const chl_fst *fst, const chl_route *route) {
  const size_t num_arcs = route->arcs.size;
  if (num_arcs >= INT32_MAX) return chl_fail(CHL_LIMIT, "the path has too many arcs");
  CHL_TRY(chl_fst_allocate(path, fst->kind, (int32_t)num_arcs + 1, num_arcs));
  for (size_t i = 0; i < num_arcs; i++) {
    path->arcs[i] = fst->arcs[route->arcs.data[i]];
    path->arcs[i].next = (int32_t)i + 1;
    path->arc_begin[i + 1] = i + 1;
    path->final[i] = CHL_WEIGHT_ZERO;
  }
  path->final[num_arcs] = fst->final[route->end];
  const chl_status status = copy_strings(path, fst);
  if (status != CHL_OK) chl_fst_make_empty(path);
  return status;
}

static chl_status add_weight(chl_path_symbols *out, const chl_fst *path, chl_weight weight) {
  const chl_span string = chl_strings_get(&path->strings, weight.string);
  out->costs = chl_costs_times(out->costs, weight);
  return string.size == 0 ? CHL_OK : chl_vec_append(&out->string, string.data, string.size);
}

chl_status chl_fst_path_symbols(chl_path_symbols *out, const chl_fst *path) {
  out->input.size = out->output.size = out->string.size = 0;
  out->costs = chl_fst_is_empty(path) ? CHL_WEIGHT_ZERO : CHL_WEIGHT_ONE;
  if (chl_fst_is_empty(path)) return CHL_OK;
  int32_t s = path->start;
  for (int32_t steps = 0; steps < path->num_states; steps++) {
    const chl_arc *arc = chl_arcs_begin(path, s);
    const ptrdiff_t num_ways = chl_arcs_end(path, s) - arc + chl_fst_is_final(path, s);
    if (num_ways != 1) {
      return chl_fail(CHL_INVALID, "the %s is not one path: it %s at state %d", chl_fst_noun(path),
                      num_ways == 0 ? "stops short" : "branches", s);
    }
    if (chl_fst_is_final(path, s)) return add_weight(out, path, path->final[s]);
    if (arc->ilabel != CHL_EPSILON) CHL_TRY(chl_vec_push(&out->input, arc->ilabel));
    if (arc->olabel != CHL_EPSILON) CHL_TRY(chl_vec_push(&out->output, arc->olabel));
    CHL_TRY(add_weight(out, path, arc->weight));
    s = arc->next;
  }
  return chl_fail(CHL_INVALID, "the %s has a cycle", chl_fst_noun(path));
}

void chl_path_symbols_clear(chl_path_symbols *symbols) {
  chl_vec_clear(&symbols->input);
  chl_vec_clear(&symbols->output);
  chl_vec_clear(&symbols->string);
  symbols->costs = CHL_WEIGHT_ONE;
}
