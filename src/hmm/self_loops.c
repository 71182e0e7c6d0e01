#include "hmm/self_loops.h"

#include "base/intern.h"
#include "fst/traversal.h"
#include "prof/range.h"

enum { UNSEEN = -1, MIXED = -2 };
// Copying this many arcs takes about as much room as an epsilon, and is quicker to search.
enum { MAX_COPIED_ARCS = 2 };

int32_t chl_self_loop_of(const chl_transition_model *model, int32_t id) {
  if (id == CHL_EPSILON) return CHL_EPSILON;
  const int32_t tuple = chl_transition_of(model, id)->tuple;
  for (int32_t other = model->tuples.data[tuple].first_id;
       (size_t)other < model->transitions.size && chl_transition_of(model, other)->tuple == tuple;
       other++) {
    if (chl_transition_of(model, other)->is_self_loop) return other;
  }
  return CHL_EPSILON;
}

float chl_cost_of_leaving(const chl_transition_model *model, int32_t loop) {
  if (loop == CHL_EPSILON) return 0;
  // A model whose loop has all the probability can still be left, as in Kaldi.
  return -logf(fmaxf(1 - expf(chl_transition_of(model, loop)->log_prob), 1e-10F));
}

typedef struct {
  int32_t state, loop;
} looped_state;

// The traversal's names are the graph's states, and after them the keys of `added`.
typedef struct {
  const chl_fst *fst;
  const chl_transition_model *model;
  float scale;
  chl_ints loop_of;   // By transition-id.
  chl_ints own_loop;  // By state: the loop that all its ways in (or out) call for, or MIXED.
  chl_intern added;   // Of looped_state.
  chl_traversal result;
} inserter;

static inline void call_for_loop(inserter *work, int32_t state, int32_t loop) {
  int32_t *own = &work->own_loop.data[state];
  *own = *own == UNSEEN || *own == loop ? loop : MIXED;
}

static chl_status find_own_loops(inserter *work, bool reorder) {
  const chl_fst *fst = work->fst;
  CHL_TRY(chl_vec_resize(&work->own_loop, (size_t)fst->num_states));
  for (int32_t s = 0; s < fst->num_states; s++) {
    const bool is_edge = reorder ? s == fst->start : chl_fst_is_final(fst, s);
    work->own_loop.data[s] = is_edge ? CHL_EPSILON : UNSEEN;
  }
  for (int32_t s = 0; s < fst->num_states; s++) {
    for (const chl_arc *arc = chl_arcs_begin(fst, s); arc != chl_arcs_end(fst, s); arc++) {
      call_for_loop(work, reorder ? arc->next : s, work->loop_of.data[arc->ilabel]);
    }
  }
  return CHL_OK;
}

static chl_status name_state(int32_t *name, inserter *work, looped_state key) {
  *name = key.state;
  if (key.loop == CHL_EPSILON || work->own_loop.data[key.state] != MIXED) return CHL_OK;
  CHL_TRY(chl_intern_add(name, &work->added, &key, sizeof key));
  if (*name > INT32_MAX - work->fst->num_states) {
    return chl_fail(CHL_LIMIT, "the graph has too many states");
  }
  *name += work->fst->num_states;
  return CHL_OK;
}

static looped_state state_named(const inserter *work, int32_t name) {
  if (name >= work->fst->num_states) {
    return *(const looped_state *)chl_intern_key(&work->added, name - work->fst->num_states, NULL);
  }
  const int32_t own = work->own_loop.data[name];
  return (looped_state){name, own < 0 ? CHL_EPSILON : own};
}

// The ways out of a state that is entered by the transitions of its loop.
static chl_status leave_after_loop(inserter *work, looped_state at, bool is_added, float cost) {
  const chl_arc *arc = chl_arcs_begin(work->fst, at.state),
                *end = chl_arcs_end(work->fst, at.state);
  if (is_added && end - arc > MAX_COPIED_ARCS) {
    return chl_traversal_add_arc(&work->result, CHL_EPSILON, CHL_EPSILON, cost, at.state);
  }
  chl_traversal_set_final(&work->result, cost + work->fst->final[at.state].graph);
  for (; arc != end; arc++) {
    int32_t next;
    CHL_TRY(name_state(&next, work, (looped_state){arc->next, work->loop_of.data[arc->ilabel]}));
    CHL_TRY(chl_traversal_add_arc(&work->result, arc->ilabel, arc->olabel, cost + arc->weight.graph,
                                  next));
  }
  return CHL_OK;
}

// The ways out of a state that is left by the transitions of its loop.
static chl_status leave_by_loop(inserter *work, looped_state at, bool is_added, float cost) {
  if (!is_added) chl_traversal_set_final(&work->result, work->fst->final[at.state].graph);
  const chl_arc *end = chl_arcs_end(work->fst, at.state);
  for (const chl_arc *arc = chl_arcs_begin(work->fst, at.state); arc != end; arc++) {
    const int32_t loop = work->loop_of.data[arc->ilabel];
    if (loop == at.loop) {
      CHL_TRY(chl_traversal_add_arc(&work->result, arc->ilabel, arc->olabel,
                                    cost + arc->weight.graph, arc->next));
    } else if (!is_added) {
      const int32_t num_added = chl_intern_count(&work->added);
      int32_t next;
      CHL_TRY(name_state(&next, work, (looped_state){at.state, loop}));
      if (chl_intern_count(&work->added) == num_added) continue;
      CHL_TRY(chl_traversal_add_arc(&work->result, CHL_EPSILON, CHL_EPSILON, 0, next));
    }
  }
  return CHL_OK;
}

static chl_status explore(inserter *work, bool reorder) {
  const chl_transition_model *model = work->model;
  CHL_TRY(chl_vec_resize(&work->loop_of, model->transitions.size));
  for (size_t id = 0; id < work->loop_of.size; id++) {
    work->loop_of.data[id] = chl_self_loop_of(model, (int32_t)id);
  }
  CHL_TRY(find_own_loops(work, reorder));
  CHL_TRY(chl_traversal_name(&work->result, work->fst->start));
  for (;;) {
    int32_t name;
    CHL_TRY(chl_traversal_next(&name, &work->result));
    const looped_state at = state_named(work, name);
    const float cost = work->scale * chl_cost_of_leaving(model, at.loop);
    CHL_TRY((reorder ? leave_after_loop : leave_by_loop)(work, at, name != at.state, cost));
    if (at.loop == CHL_EPSILON) continue;
    const float loop_cost = 0 - work->scale * chl_transition_of(model, at.loop)->log_prob;
    CHL_TRY(chl_traversal_add_arc(&work->result, at.loop, CHL_EPSILON, loop_cost, name));
  }
}

chl_status chl_insert_self_loops(chl_fst *fst, const chl_transition_model *model, float scale,
                                 bool reorder) {
  CHL_BLOCK_RANGE("insert self-loops");
  if (chl_fst_is_empty(fst)) return CHL_OK;
  inserter work = {.fst = fst, .model = model, .scale = scale};
  const chl_status status = explore(&work, reorder);
  chl_vec_clear(&work.loop_of);
  chl_vec_clear(&work.own_loop);
  chl_intern_clear(&work.added);
  return chl_traversal_finish(fst, &work.result, status);
}
