// Kaldi's order (total cost, graph cost, length of string, then its symbols) is kept when the same
// prefix is put before two paths. So the best suffix of a state is one arc and then the best suffix
// of the next, and a backward pass finds them all. With cycles, passes repeat until none changes
// (Bellman-Ford); a negative cycle soon shows as a loop among the links.
#include "fst/suffix.h"

#include "fst/sort.h"

// Reads the string of a suffix.
typedef struct {
  chl_span unread;  // Of the current weight.
  int32_t rest;
} string_cursor;

static string_cursor begin_string(const chl_fst *fst, const chl_suffix *suffix) {
  const chl_weight weight = suffix->arc != NULL ? suffix->arc->weight : fst->final[suffix->state];
  return (string_cursor){chl_strings_get(&fst->strings, weight.string), suffix->rest};
}

// Whether two suffixes have one state and the same costs, so that their indices give the order of
// their strings. Without this, each tie between homophones would be read to the end of the lattice.
static bool are_ranked(const chl_suffixes *suffixes, int32_t first, int32_t second) {
  if (first == CHL_NO_SUFFIX || second == CHL_NO_SUFFIX) return false;
  const chl_suffix *a = &suffixes->items.data[first], *b = &suffixes->items.data[second];
  return a->state == b->state && fabs(a->cost - b->cost) <= CHL_COST_SLACK &&
         fabs(a->graph - b->graph) <= CHL_COST_SLACK;
}

// Of two strings of equal length, whether the first is better. The count of steps is bounded since
// the links may loop while a negative cycle is not yet found.
static bool has_better_string(const chl_suffixes *suffixes, const chl_suffix *first,
                              const chl_suffix *second) {
  string_cursor a = begin_string(suffixes->fst, first), b = begin_string(suffixes->fst, second);
  for (size_t steps = 0; steps <= 2 * suffixes->items.size; steps++) {
    for (; a.unread.size > 0 && b.unread.size > 0; a.unread.size--, b.unread.size--) {
      if (*a.unread.data != *b.unread.data) return *a.unread.data > *b.unread.data;
      a.unread.data++;
      b.unread.data++;
    }
    if (a.unread.size == b.unread.size && are_ranked(suffixes, a.rest, b.rest)) {
      return a.rest < b.rest;
    }
    string_cursor *spent = a.unread.size == 0 ? &a : &b;
    if (spent->rest == CHL_NO_SUFFIX) break;
    *spent = begin_string(suffixes->fst, &suffixes->items.data[spent->rest]);
  }
  return false;
}

static bool is_better(const chl_suffixes *suffixes, const chl_suffix *a, const chl_suffix *b,
                      double slack) {
  if (fabs(a->cost - b->cost) > slack) return a->cost < b->cost;
  if (fabs(a->graph - b->graph) > slack) return a->graph < b->graph;
  if (a->length != b->length) return a->length < b->length;
  return a->length > 0 && has_better_string(suffixes, a, b);
}

void chl_suffix_compete(chl_suffix *best, const chl_suffixes *suffixes, const chl_arc *arc,
                        int32_t rest, double slack) {
  const chl_suffix *tail = &suffixes->items.data[rest];
  const size_t length = chl_strings_get(&suffixes->fst->strings, arc->weight.string).size;
  const chl_suffix offered = {
      .cost = chl_weight_cost(arc->weight) + tail->cost,
      .graph = arc->weight.graph + tail->graph,
      .arc = arc,
      .length = (uint32_t)length + tail->length,
      .state = best->state,
      .rest = rest,
  };
  if (offered.cost < INFINITY && is_better(suffixes, &offered, best, slack)) *best = offered;
}

// Returns whether the state's suffix changed.
static inline bool improve_state(chl_suffixes *suffixes, int32_t state, double slack) {
  const chl_fst *fst = suffixes->fst;
  const chl_suffix old = suffixes->items.data[state];
  chl_suffix best = old;
  for (const chl_arc *arc = chl_arcs_begin(fst, state); arc != chl_arcs_end(fst, state); arc++) {
    chl_suffix_offer(&best, suffixes, arc, arc->next, slack);
  }
  suffixes->items.data[state] = best;
  return best.arc != old.arc || best.cost < old.cost || best.graph < old.graph ||
         best.length != old.length;
}

// `walks` has room for a number for each state.
static bool links_loop(const chl_suffixes *suffixes, int32_t *walks) {
  const int32_t num_states = suffixes->fst->num_states;
  memset(walks, 0, (size_t)num_states * sizeof *walks);
  for (int32_t first = 0; first < num_states; first++) {
    int32_t s = first;
    for (; s != CHL_NO_SUFFIX && walks[s] == 0; s = suffixes->items.data[s].rest) {
      walks[s] = first + 1;
    }
    if (s != CHL_NO_SUFFIX && walks[s] == first + 1) return true;
  }
  return false;
}

static chl_status improve_until_stable(chl_suffixes *suffixes, chl_span order, int32_t *walks) {
  for (size_t pass = 0; pass <= 2 * order.size; pass++) {
    bool changed = false;
    for (size_t i = order.size; i-- > 0;) {
      changed |= improve_state(suffixes, order.data[i], CHL_COST_SLACK);
    }
    if (!changed) return CHL_OK;
    if (links_loop(suffixes, walks)) break;
  }
  return chl_fail(CHL_INVALID, "the %s has a cycle of negative cost", chl_fst_noun(suffixes->fst));
}

static chl_status improve_unsorted(chl_suffixes *suffixes, bool from_start, chl_ints *order,
                                   chl_ints *walks) {
  const chl_fst *fst = suffixes->fst;
  bool acyclic;
  CHL_TRY(chl_fst_depth_first_order(order, &acyclic, fst));
  if (acyclic) {
    for (size_t i = order->size; i-- > 0;) improve_state(suffixes, order->data[i], 0);
    return CHL_OK;
  }
  suffixes->cyclic = true;
  size_t first = 0;
  while (from_start && first < order->size && order->data[first] != fst->start) first++;
  CHL_TRY(chl_vec_resize(walks, order->size));
  return improve_until_stable(suffixes, (chl_span){order->data + first, order->size - first},
                              walks->data);
}

chl_status chl_find_best_suffixes(chl_suffixes *out, const chl_fst *fst, bool from_start) {
  out->fst = fst;
  out->cyclic = false;
  CHL_TRY(chl_vec_resize(&out->items, (size_t)fst->num_states));
  for (int32_t s = 0; s < fst->num_states; s++) out->items.data[s] = chl_final_suffix(fst, s);
  if (chl_fst_is_top_sorted(fst)) {
    for (int32_t s = fst->num_states - 1; s >= 0; s--) improve_state(out, s, 0);
    return CHL_OK;
  }
  chl_ints order = {0}, walks = {0};
  const chl_status status = improve_unsorted(out, from_start, &order, &walks);
  chl_vec_clear(&order);
  chl_vec_clear(&walks);
  return status;
}
