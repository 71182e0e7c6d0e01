// A state of the result is a state of the graph together with the unit that is being emitted, whose
// self-loop it has. States are numbered breadth first, which spares the loss a sort.
#include "graph/expand_units.h"

#include "fst/builder.h"
#include "fst/connect.h"
#include "hmm/expand.h"

enum { NO_LOOP = -1, MAX_KALDI_STATES = 1 << 24 };

typedef struct {
  int32_t state;
  int32_t unit;     // The latest, or CHL_NO_UNIT at the start; for CTC, the blank there.
  int32_t loop;     // The column that may repeat, or NO_LOOP.
  int32_t earlier;  // The previous place with this `state`, plus 1; or 0.
} place;

typedef struct {
  const chl_fst *graph;
  const chl_units *units;
  bool shares_exits;
  int32_t *latest;  // For each state of the graph, its latest place plus 1.
  CHL_VEC(place) places;
  chl_builder builder;
} expander;

// A state has few places, at most one for each pair of units that leads to it, so a list will do.
static int32_t find_place(expander *e, int32_t state, int32_t unit, int32_t loop) {
  for (int32_t p = e->latest[state]; p != 0; p = e->places.data[p - 1].earlier) {
    if (e->places.data[p - 1].unit == unit && e->places.data[p - 1].loop == loop) return p - 1;
  }
  if (chl_vec_push(&e->places, (place){state, unit, loop, e->latest[state]}) != CHL_OK) {
    e->builder.status = CHL_NOMEM;
    return 0;
  }
  e->latest[state] = (int32_t)e->places.size;
  return chl_builder_add_state(&e->builder);
}

// `expand` has made room, which spares this inner loop the builder's checks.
static inline void add_frame(expander *e, int32_t source, int32_t column, const chl_arc *arc,
                             int32_t next) {
  const chl_arc frame = arc != NULL ? (chl_arc){column + 1, arc->olabel, next, arc->weight}
                                    : (chl_arc){column + 1, CHL_EPSILON, next, CHL_WEIGHT_ONE};
  e->builder.arcs.data[e->builder.arcs.size++] = frame;
  e->builder.sources.data[e->builder.sources.size++] = source;
}

static void expand_ctc(expander *e, int32_t source, place at) {
  const int32_t blank = e->units->blank;
  add_frame(e, source, at.unit, NULL, source);
  if (at.unit != blank) add_frame(e, source, blank, NULL, find_place(e, at.state, blank, blank));
  const chl_arc *end = chl_arcs_end(e->graph, at.state);
  for (const chl_arc *arc = chl_arcs_begin(e->graph, at.state); arc != end; arc++) {
    const int32_t unit = arc->ilabel - 1;
    if (unit == at.unit || chl_weight_is_zero(arc->weight)) continue;
    add_frame(e, source, unit, arc, find_place(e, arc->next, unit, unit));
  }
  chl_builder_set_final(&e->builder, source, e->graph->final[at.state]);
}

// Where a unit's last frame leads when exits are shared.
static int32_t exit_place(expander *e, int32_t state, int32_t unit) {
  return find_place(e, state, e->units->has_left_context ? unit : CHL_NO_UNIT, NO_LOOP);
}

static void expand_chain(expander *e, int32_t source, place at) {
  if (at.loop != NO_LOOP) add_frame(e, source, at.loop, NULL, source);
  if (at.loop != NO_LOOP && e->shares_exits) {
    add_frame(e, source, at.loop, NULL, exit_place(e, at.state, at.unit));
    return;
  }
  const chl_arc *end = chl_arcs_end(e->graph, at.state);
  for (const chl_arc *arc = chl_arcs_begin(e->graph, at.state); arc != end; arc++) {
    if (chl_weight_is_zero(arc->weight)) continue;
    const int32_t unit = arc->ilabel - 1;
    const chl_column_pair columns = chl_chain_columns(e->units, at.unit, unit);
    add_frame(e, source, columns.first, arc, find_place(e, arc->next, unit, columns.later));
    if (e->shares_exits) add_frame(e, source, columns.first, arc, exit_place(e, arc->next, unit));
  }
  chl_builder_set_final(&e->builder, source, e->graph->final[at.state]);
}

static void make_room(expander *e, size_t num_arcs) {
  if (chl_vec_reserve(&e->builder.arcs, num_arcs) != CHL_OK ||
      chl_vec_reserve(&e->builder.sources, num_arcs) != CHL_OK) {
    e->builder.status = CHL_NOMEM;
  }
}

static chl_status expand(chl_fst *out, const chl_fst *graph, const chl_units *units,
                         bool shares_exits) {
  expander e = {.graph = graph, .units = units, .shares_exits = shares_exits};
  e.latest = chl_alloc_zeroed((size_t)graph->num_states, sizeof *e.latest);
  if (e.latest == NULL) return CHL_NOMEM;
  const bool is_ctc = units->topology == CHL_UNITS_CTC;
  make_room(&e, 4 * chl_fst_num_arcs(graph));
  if (!chl_fst_is_empty(graph)) {
    find_place(&e, graph->start, units->blank, is_ctc ? units->blank : NO_LOOP);
  }
  for (size_t p = 0; p < e.places.size && e.builder.status == CHL_OK; p++) {
    const place at = e.places.data[p];
    const size_t exits = graph->arc_begin[at.state + 1] - graph->arc_begin[at.state];
    make_room(&e, e.builder.arcs.size + 2 * exits + 2);
    if (e.builder.status != CHL_OK) break;
    if (is_ctc) {
      expand_ctc(&e, (int32_t)p, at);
    } else {
      expand_chain(&e, (int32_t)p, at);
    }
  }
  chl_free(e.latest);
  chl_vec_clear(&e.places);
  return chl_builder_finish(out, &e.builder);
}

static chl_status expand_with_tree(chl_fst *out, const chl_fst *graph,
                                   const chl_kaldi_system *kaldi) {
  CHL_TRY(chl_fst_copy(out, graph));
  for (size_t i = 0; i < chl_fst_num_arcs(out); i++) {
    out->arcs[i].ilabel = out->arcs[i].olabel = kaldi->phones.data[out->arcs[i].ilabel - 1];
  }
  CHL_TRY(
      chl_expand_phones(out, &kaldi->tree, &kaldi->model, CHL_FREE_TRANSITIONS, MAX_KALDI_STATES));
  chl_relabel_to_pdfs(out, &kaldi->model);
  return chl_fst_connect(out);
}

chl_status chl_expand_units(chl_fst *out, const chl_fst *graph, const chl_units *units) {
  if (units->topology == CHL_UNITS_GENERAL) {
    return expand_with_tree(out, graph, units->training->kaldi);
  }
  return expand(out, graph, units, false);
}

chl_status chl_expand_dense_units(chl_fst *out, const chl_fst *graph, const chl_units *units) {
  const bool is_chain = units->topology == CHL_UNITS_CHAIN;
  return expand(out, graph, units, is_chain && (units->has_left_context || graph->num_states == 1));
}
