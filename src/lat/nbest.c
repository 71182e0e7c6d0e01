#include "lat/nbest.h"

#include "base/macros.h"
#include "fst/epsilon.h"
#include "fst/map.h"
#include "fst/prune.h"
#include "fst/sort.h"
#include "lat/convert.h"
#include "lat/times.h"
#include "prof/range.h"

// A random walk on a cyclic lattice is given up after this many arcs more than there are states.
enum { MAX_EXTRA_STEPS = 1000000 };

void chl_apply_ranking(chl_fst *lattice, chl_ranking ranking) {
  chl_fst_scale(lattice, ranking.lm_scale, ranking.acoustic_scale);
  if (ranking.word_penalty != 0) chl_fst_add_word_penalty(lattice, ranking.word_penalty);
}

void chl_path_list_clear(chl_path_list *nbest) {
  for (size_t i = 0; i < nbest->size; i++) chl_fst_clear(&nbest->data[i]);
  chl_vec_clear(nbest);
}

// Searches a view of the lattice that has the ranking's costs. The arcs are the same, so a route
// through the view is one through the lattice.
typedef struct {
  chl_fst view;  // Borrows all from the lattice, except what is in the two arrays below.
  CHL_VEC(chl_arc) arcs;
  CHL_VEC(chl_weight) final;
  chl_path_search *search;
} ranked_search;

static chl_status begin_search(ranked_search *ranked, const chl_fst *lattice, chl_ranking ranking,
                               bool unique) {
  chl_fst *view = &ranked->view;
  *view = *lattice;
  if (ranking.lm_scale != 1 || ranking.acoustic_scale != 1 || ranking.word_penalty != 0) {
    CHL_TRY(chl_vec_reserve(&ranked->arcs, chl_fst_num_arcs(lattice) + 1));
    CHL_TRY(chl_vec_assign(&ranked->arcs, lattice->arcs, chl_fst_num_arcs(lattice)));
    CHL_TRY(chl_vec_assign(&ranked->final, lattice->final, (size_t)lattice->num_states));
    view->arcs = ranked->arcs.data;
    view->final = ranked->final.data;
    chl_apply_ranking(view, ranking);
  }
  return unique ? chl_path_search_new_unique(&ranked->search, view)
                : chl_path_search_new(&ranked->search, view);
}

// Running out of paths is no failure.
static chl_status end_search(ranked_search *ranked, chl_status status) {
  chl_path_search_free(ranked->search);
  chl_vec_clear(&ranked->arcs);
  chl_vec_clear(&ranked->final);
  return status == CHL_END ? CHL_OK : status;
}

chl_status chl_lattice_best_path(chl_fst *path, const chl_fst *lattice, chl_ranking ranking) {
  CHL_BLOCK_RANGE("best path");
  chl_fst_clear(path);
  path->kind = lattice->kind;
  ranked_search ranked = {0};
  const chl_route *route;
  chl_status status = begin_search(&ranked, lattice, ranking, false);
  if (status == CHL_OK) status = chl_path_search_route(&route, ranked.search);
  if (status == CHL_OK) status = chl_fst_follow_route(path, lattice, route);
  return end_search(&ranked, status);
}

// Adds a word, which begins an arc, or else extends the last arc. `path` has room for the arc.
static chl_status extend_path(chl_fst *path, int32_t word, chl_weight costs, chl_span frames) {
  const int32_t last = path->num_states - 1;
  if (word != CHL_EPSILON || last == 0) {
    if (last > 0) CHL_TRY(chl_strings_close(&path->arcs[last - 1].weight.string, &path->strings));
    path->arcs[last] = (chl_arc){word, word, last + 1, {costs.graph, costs.acoustic, 0}};
    path->final[last] = CHL_WEIGHT_ZERO;
    path->arc_begin[path->num_states++] = (size_t)last + 1;
  } else {
    path->arcs[last - 1].weight = chl_costs_times(path->arcs[last - 1].weight, costs);
  }
  return chl_vec_append(&path->strings.symbols, frames.data, frames.size);
}

// Makes `path` a start state, with room for a wordless arc and then `num_words` more.
static chl_status begin_path(chl_fst *path, size_t num_words, size_t num_frames) {
  if (num_words > INT32_MAX - 2) return chl_fail(CHL_LIMIT, "the path has too many words");
  CHL_TRY(chl_fst_allocate(path, CHL_FST_COMPACT_LATTICE, (int32_t)num_words + 2, num_words + 1));
  path->num_states = 1;
  CHL_TRY(chl_vec_reserve(&path->strings.ends, num_words + 1));
  return chl_vec_reserve(&path->strings.symbols, num_frames);
}

static chl_status end_path(chl_fst *path, chl_weight final) {
  const int32_t last = path->num_states - 1;
  path->final[last] = final;
  path->arc_begin[last + 1] = (size_t)last;
  if (last == 0) return CHL_OK;
  return chl_strings_close(&path->arcs[last - 1].weight.string, &path->strings);
}

// If `padded`, the path has a wordless arc first and a final weight of one.
static chl_status add_entry(chl_path_list *out, const chl_fst *lattice, const chl_route *route,
                            bool padded) {
  const chl_span final_frames = chl_final_frames(lattice, route->end);
  size_t num_words = 0, num_frames = final_frames.size;
  for (size_t i = 0; i < route->arcs.size; i++) {
    const chl_arc *arc = &lattice->arcs[route->arcs.data[i]];
    num_words += arc->olabel != CHL_EPSILON;
    num_frames += chl_arc_frames(lattice, arc).size;
  }
  CHL_TRY(chl_vec_push(out, (chl_fst){0}));
  chl_fst *path = &out->data[out->size - 1];
  CHL_TRY(begin_path(path, num_words, num_frames));
  if (padded) CHL_TRY(extend_path(path, CHL_EPSILON, CHL_WEIGHT_ONE, (chl_span){0}));
  for (size_t i = 0; i < route->arcs.size; i++) {
    const chl_arc *arc = &lattice->arcs[route->arcs.data[i]];
    CHL_TRY(extend_path(path, arc->olabel, arc->weight, chl_arc_frames(lattice, arc)));
  }
  const chl_weight final = lattice->final[route->end];
  if (!padded && final_frames.size == 0) return end_path(path, final);
  CHL_TRY(extend_path(path, CHL_EPSILON, final, final_frames));
  return end_path(path, CHL_WEIGHT_ONE);
}

static chl_status list_paths(chl_path_list *out, const chl_fst *lattice, chl_ranking ranking,
                             int32_t n, bool unique) {
  ranked_search ranked = {0};
  chl_status status = begin_search(&ranked, lattice, ranking, unique);
  for (int32_t i = 0; i < n && status == CHL_OK; i++) {
    const chl_route *route;
    status = chl_path_search_route(&route, ranked.search);
    if (status == CHL_OK) status = add_entry(out, lattice, route, n > 1);
  }
  return end_search(&ranked, status);
}

// A wordless cycle gives infinitely many paths with the same words, so wordless arcs must go.
// Which of them are best depends on the scales, so those are applied first and undone at the end.
static chl_status list_unique_paths_with_cycles(chl_path_list *out, chl_fst *copy,
                                                const chl_fst *lattice, chl_ranking ranking,
                                                int32_t n) {
  if (ranking.lm_scale == 0 || ranking.acoustic_scale == 0) {
    return chl_fail(CHL_INVALID, "the lattice has a cycle, so no scale may be zero");
  }
  CHL_TRY(chl_lattice_convert_copy(copy, lattice, CHL_FST_COMPACT_LATTICE));
  chl_fst_scale(copy, ranking.lm_scale, ranking.acoustic_scale);
  CHL_TRY(chl_fst_remove_epsilons(copy));
  CHL_TRY(list_paths(out, copy, (chl_ranking){1, 1, ranking.word_penalty}, n, true));
  for (size_t i = 0; i < out->size; i++) {
    chl_fst_scale(&out->data[i], 1.0 / ranking.lm_scale, 1.0 / ranking.acoustic_scale);
  }
  return CHL_OK;
}

chl_status chl_lattice_nbest(chl_path_list *out, const chl_fst *lattice, chl_ranking ranking,
                             int32_t n, bool unique) {
  CHL_BLOCK_RANGE("n-best");
  chl_path_list_clear(out);
  chl_ints order = {0};
  chl_fst copy = {0};
  bool acyclic = true;
  chl_status status = unique ? chl_fst_depth_first_order(&order, &acyclic, lattice) : CHL_OK;
  if (status == CHL_OK) {
    status = acyclic ? list_paths(out, lattice, ranking, n, unique)
                     : list_unique_paths_with_cycles(out, &copy, lattice, ranking, n);
  }
  if (status != CHL_OK) chl_path_list_clear(out);
  chl_vec_clear(&order);
  chl_fst_clear(&copy);
  return status;
}

static chl_status draw_route(chl_route *route, const chl_fst *lattice, chl_random *random) {
  route->arcs.size = 0;
  route->end = lattice->start;
  while (route->arcs.size < (size_t)lattice->num_states + MAX_EXTRA_STEPS) {
    const size_t first = lattice->arc_begin[route->end];
    const size_t num_arcs = lattice->arc_begin[route->end + 1] - first;
    const size_t way = chl_random_below(random, num_arcs + chl_fst_is_final(lattice, route->end));
    if (way == num_arcs) return CHL_OK;
    CHL_TRY(chl_vec_push(&route->arcs, first + way));
    route->end = lattice->arcs[first + way].next;
  }
  return chl_fail(CHL_LIMIT, "a random path did not end within %zu arcs", route->arcs.size);
}

chl_status chl_lattice_random_paths(chl_path_list *out, chl_fst *lattice, int32_t n,
                                    chl_random *random) {
  chl_path_list_clear(out);
  chl_route route = {0};
  chl_fst_remove_costs(lattice);
  chl_status status = chl_fst_prune(lattice, INFINITY);
  for (int32_t i = 0; i < n && status == CHL_OK && !chl_fst_is_empty(lattice); i++) {
    status = draw_route(&route, lattice, random);
    if (status == CHL_OK) status = add_entry(out, lattice, &route, false);
  }
  if (status != CHL_OK) chl_path_list_clear(out);
  chl_vec_clear(&route.arcs);
  return status;
}

static chl_status join_linear(chl_fst *out, chl_span alignment, chl_span words, chl_weight costs) {
  CHL_TRY(begin_path(out, words.size, alignment.size));
  for (size_t i = 0; i < CHL_MAX(alignment.size, words.size); i++) {
    const int32_t word = i < words.size ? words.data[i] : CHL_EPSILON;
    const int32_t frame = i < alignment.size ? alignment.data[i] : CHL_EPSILON;
    if (word < 0 || frame < 0) {
      return chl_fail(CHL_INVALID, "the %s has the negative id %d",
                      word < 0 ? "transcription" : "alignment", CHL_MIN(word, frame));
    }
    CHL_TRY(extend_path(out, word, CHL_WEIGHT_ONE, (chl_span){&frame, frame != CHL_EPSILON}));
  }
  return end_path(out, costs);
}

chl_status chl_lattice_from_linear(chl_fst *out, chl_span alignment, chl_span words,
                                   chl_weight costs) {
  const chl_status status = join_linear(out, alignment, words, costs);
  if (status != CHL_OK) chl_fst_clear(out);
  return status;
}
