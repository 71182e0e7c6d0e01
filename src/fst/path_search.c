// The n best paths, by recursive enumeration (Jimenez and Marzal, 1999) run from the end.
//
// Each state has a list of its suffixes, best first, which grows on demand. The next suffix of a
// state is one of its arcs followed by the best suffix of the arc's target that it has not yet been
// joined to. So after a path is given, only the states along it can need another suffix, and they
// get one from the last to the first. A path costs the number of arcs that leave its states.
//
// For distinct label sequences, a state passes over a suffix that spells the same as a better one
// (Huang, Knight and Joshi, 2006), which calls for more suffixes further on. On a cycle that call
// could come back to the same state, and then the repeat is listed after all.
#include "base/intern.h"
#include "fst/paths.h"
#include "fst/suffix.h"

// Values of `next_best` that are not indices, besides CHL_NO_SUFFIX.
enum { NOT_SOUGHT = -2, BEING_SOUGHT = -3 };
enum { NO_SPELLING = -1 };

struct chl_path_search {
  chl_suffixes suffixes;
  int32_t last_given;  // NOT_SOUGHT at first.
  chl_route route;

  // These are set up when a second path is wanted.
  chl_ints next_best;    // For each suffix, the next of the same state.
  chl_ints last_joined;  // For each arc, the suffix last put after it.
  chl_bytes final_used;  // For each state.
  chl_ints pending;      // A stack of the suffixes whose `next_best` is being sought.

  bool unique;
  chl_ints spellings;   // For each suffix: 0 if it has no output labels, else 1 + an id in `words`.
  chl_intern words;     // Pairs of a label and the spelling that follows it.
  chl_intern listed;    // Pairs of a state and a spelling.
  chl_bytes is_repeat;  // For each suffix.
};

static chl_status find_spelling(int32_t *spelling, chl_path_search *search,
                                const chl_suffix *suffix) {
  *spelling = suffix->arc == NULL ? 0 : search->spellings.data[suffix->rest];
  if (suffix->arc == NULL || suffix->arc->olabel == CHL_EPSILON) return CHL_OK;
  const int32_t key[] = {suffix->arc->olabel, *spelling};
  CHL_TRY(chl_intern_add(spelling, &search->words, key, sizeof key));
  ++*spelling;
  return CHL_OK;
}

// Notes that the suffix's state has its spelling, and tells whether it already had.
static chl_status list_spelling(int32_t *spelling, bool *repeat, chl_path_search *search,
                                const chl_suffix *suffix) {
  CHL_TRY(find_spelling(spelling, search, suffix));
  const int32_t key[] = {suffix->state, *spelling}, count = chl_intern_count(&search->listed);
  int32_t id;
  CHL_TRY(chl_intern_add(&id, &search->listed, key, sizeof key));
  *repeat = id < count;
  return CHL_OK;
}

static chl_status fill(chl_ints *values, size_t count, int32_t value) {
  CHL_TRY(chl_vec_resize(values, count));
  for (size_t i = 0; i < count; i++) values->data[i] = value;
  return CHL_OK;
}

static chl_status spell_best_suffixes(chl_path_search *search) {
  const chl_suffix *items = search->suffixes.items.data;
  const size_t count = search->suffixes.items.size;
  CHL_TRY(fill(&search->spellings, count, NO_SPELLING));
  CHL_TRY(chl_vec_resize_zeroed(&search->is_repeat, count));
  int32_t *spellings = search->spellings.data;
  for (int32_t first = 0; (size_t)first < count; first++) {
    for (int32_t i = first; i != CHL_NO_SUFFIX && spellings[i] == NO_SPELLING; i = items[i].rest) {
      CHL_TRY(chl_vec_push(&search->pending, i));
    }
    while (search->pending.size > 0) {
      const int32_t i = search->pending.data[--search->pending.size];
      bool repeat;
      CHL_TRY(list_spelling(&spellings[i], &repeat, search, &items[i]));
    }
  }
  return CHL_OK;
}

static void mark_used(chl_path_search *search, const chl_suffix *suffix) {
  if (suffix->arc == NULL) {
    search->final_used.data[suffix->state] = true;
  } else {
    search->last_joined.data[suffix->arc - search->suffixes.fst->arcs] = suffix->rest;
  }
}

static chl_status begin_lists(chl_path_search *search) {
  const chl_fst *fst = search->suffixes.fst;
  CHL_TRY(fill(&search->next_best, (size_t)fst->num_states, NOT_SOUGHT));
  CHL_TRY(fill(&search->last_joined, chl_fst_num_arcs(fst), CHL_NO_SUFFIX));
  CHL_TRY(chl_vec_resize_zeroed(&search->final_used, (size_t)fst->num_states));
  for (int32_t s = 0; s < fst->num_states; s++) mark_used(search, &search->suffixes.items.data[s]);
  return search->unique ? spell_best_suffixes(search) : CHL_OK;
}

// The best suffix that the state has not yet had; its cost is infinite if there is none.
static chl_suffix best_unused(const chl_path_search *search, int32_t state) {
  const chl_fst *fst = search->suffixes.fst;
  chl_suffix best = chl_final_suffix(fst, state);
  if (search->final_used.data[state]) best.cost = INFINITY;
  for (size_t i = fst->arc_begin[state]; i < fst->arc_begin[state + 1]; i++) {
    const int32_t last = search->last_joined.data[i];
    const int32_t rest = last == CHL_NO_SUFFIX ? fst->arcs[i].next : search->next_best.data[last];
    if (rest != CHL_NO_SUFFIX) chl_suffix_offer(&best, &search->suffixes, &fst->arcs[i], rest, 0);
  }
  return best;
}

// Whether the successor of `suffix` can be sought without waiting for a search that is under way.
static bool can_seek(const chl_path_search *search, int32_t suffix) {
  if (!search->suffixes.cyclic) return true;
  while (suffix != CHL_NO_SUFFIX && search->next_best.data[suffix] == NOT_SOUGHT) {
    suffix = search->suffixes.items.data[suffix].rest;
  }
  return suffix == CHL_NO_SUFFIX || search->next_best.data[suffix] != BEING_SOUGHT;
}

// Stacks `suffix` and then those of its tails that have no successor yet.
static chl_status seek(chl_path_search *search, int32_t suffix) {
  while (suffix != CHL_NO_SUFFIX && search->next_best.data[suffix] == NOT_SOUGHT) {
    CHL_TRY(chl_vec_push(&search->pending, suffix));
    search->next_best.data[suffix] = BEING_SOUGHT;
    suffix = search->suffixes.items.data[suffix].rest;
  }
  return CHL_OK;
}

// Gives the suffix on top of the stack its successor, or else passes over one repeat.
static chl_status step(chl_path_search *search) {
  const int32_t last = search->pending.data[search->pending.size - 1];
  const chl_suffix next = best_unused(search, search->suffixes.items.data[last].state);
  int32_t index = CHL_NO_SUFFIX;
  if (next.cost < INFINITY) {
    mark_used(search, &next);
    if (search->unique) {
      int32_t spelling;
      bool repeat;
      CHL_TRY(list_spelling(&spelling, &repeat, search, &next));
      if (repeat && can_seek(search, next.rest)) return seek(search, next.rest);
      CHL_TRY(chl_vec_push(&search->spellings, spelling));
      CHL_TRY(chl_vec_push(&search->is_repeat, repeat));
    }
    if (search->next_best.size == INT32_MAX) return chl_fail(CHL_LIMIT, "too many paths to list");
    index = (int32_t)search->next_best.size;
    CHL_TRY(chl_vec_push(&search->suffixes.items, next));
    CHL_TRY(chl_vec_push(&search->next_best, NOT_SOUGHT));
  }
  search->next_best.data[last] = index;
  search->pending.size--;
  return CHL_OK;
}

// Moves `last_given` on to the next suffix of the start.
static chl_status advance(chl_path_search *search) {
  const chl_fst *fst = search->suffixes.fst;
  if (search->last_given == NOT_SOUGHT) {
    const bool found =
        !chl_fst_is_empty(fst) && search->suffixes.items.data[fst->start].cost < INFINITY;
    search->last_given = found ? fst->start : CHL_NO_SUFFIX;
    return CHL_OK;
  }
  if (search->next_best.size == 0) CHL_TRY(begin_lists(search));
  int32_t *suffix = &search->last_given;
  do {
    CHL_TRY(seek(search, *suffix));
    while (search->pending.size > 0) CHL_TRY(step(search));
    *suffix = search->next_best.data[*suffix];
  } while (*suffix != CHL_NO_SUFFIX && search->unique && search->is_repeat.data[*suffix]);
  return CHL_OK;
}

chl_status chl_path_search_route(const chl_route **route, chl_path_search *search) {
  if (search->last_given != CHL_NO_SUFFIX) CHL_TRY(advance(search));
  if (search->last_given == CHL_NO_SUFFIX) return CHL_END;
  const chl_fst *fst = search->suffixes.fst;
  const chl_suffix *items = search->suffixes.items.data, *suffix = &items[search->last_given];
  search->route.arcs.size = 0;
  for (; suffix->arc != NULL; suffix = &items[suffix->rest]) {
    CHL_TRY(chl_vec_push(&search->route.arcs, (size_t)(suffix->arc - fst->arcs)));
  }
  search->route.end = suffix->state;
  *route = &search->route;
  return CHL_OK;
}

chl_status chl_path_search_next(chl_fst *path, chl_path_search *search) {
  const chl_route *route;
  CHL_TRY(chl_path_search_route(&route, search));
  return chl_fst_follow_route(path, search->suffixes.fst, route);
}

static chl_status begin_search(chl_path_search *search, const chl_fst *fst) {
  CHL_TRY(chl_find_best_suffixes(&search->suffixes, fst, true));
  if (search->unique && search->suffixes.cyclic && chl_fst_has_output_epsilons(fst)) {
    return chl_fail(CHL_INVALID, "the %s has both a cycle and epsilons", chl_fst_noun(fst));
  }
  return CHL_OK;
}

static chl_status new_search(chl_path_search **out, const chl_fst *fst, bool unique) {
  *out = NULL;
  chl_path_search *search = chl_alloc_zeroed(1, sizeof *search);
  if (search == NULL) return CHL_NOMEM;
  search->last_given = NOT_SOUGHT;
  search->unique = unique;
  const chl_status status = begin_search(search, fst);
  if (status == CHL_OK) {
    *out = search;
  } else {
    chl_path_search_free(search);
  }
  return status;
}

chl_status chl_path_search_new(chl_path_search **out, const chl_fst *fst) {
  return new_search(out, fst, false);
}

chl_status chl_path_search_new_unique(chl_path_search **out, const chl_fst *fst) {
  return new_search(out, fst, true);
}

void chl_path_search_free(chl_path_search *search) {
  if (search == NULL) return;
  chl_vec_clear(&search->suffixes.items);
  chl_vec_clear(&search->route.arcs);
  chl_vec_clear(&search->next_best);
  chl_vec_clear(&search->last_joined);
  chl_vec_clear(&search->final_used);
  chl_vec_clear(&search->pending);
  chl_vec_clear(&search->spellings);
  chl_vec_clear(&search->is_repeat);
  chl_intern_clear(&search->words);
  chl_intern_clear(&search->listed);
  chl_free(search);
}

chl_status chl_fst_best_path(chl_fst *path, const chl_fst *fst) {
  chl_fst_clear(path);
  path->kind = fst->kind;
  chl_path_search *search;
  CHL_TRY(chl_path_search_new(&search, fst));
  const chl_status status = chl_path_search_next(path, search);
  chl_path_search_free(search);
  return status == CHL_END ? CHL_OK : status;
}
