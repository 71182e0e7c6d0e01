// States are numbered as Kaldi numbers them, so that the text of a converted lattice is the same.
#include "lat/convert.h"
#include "base/macros.h"
#include "fst/builder.h"
#include "fst/sort.h"

// From compact to state-level: a string becomes a chain of arcs, whose first has the word and the
// costs. The old states keep their numbers, and the states inside chains follow.

typedef struct {
  chl_fst *out;
  int32_t next_state;  // The next inside a chain.
  size_t next_arc;     // The next that leaves one of the old states.
  size_t next_link;    // The next that leaves a new state.
} expansion;

// Spells out an arc whose `next` is CHL_NO_STATE as a chain to a new final state.
static void expand_arc(expansion *work, chl_arc arc, chl_span string) {
  chl_fst *out = work->out;
  chl_arc *link = &out->arcs[work->next_arc++];
  *link = (chl_arc){string.size == 0 ? CHL_EPSILON : string.data[0], arc.olabel, arc.next,
                    (chl_weight){arc.weight.graph, arc.weight.acoustic, 0}};
  for (size_t i = 1; i < string.size; i++) {
    const int32_t state = link->next = work->next_state++;
    out->final[state] = CHL_WEIGHT_ZERO;
    out->arc_begin[state] = work->next_link;
    link = &out->arcs[work->next_link++];
    *link = (chl_arc){string.data[i], CHL_EPSILON, arc.next, CHL_WEIGHT_ONE};
  }
  if (arc.next == CHL_NO_STATE) {
    const int32_t state = link->next = work->next_state++;
    out->final[state] = CHL_WEIGHT_ONE;
    out->arc_begin[state] = work->next_link;
  }
}

static chl_span final_string(const chl_fst *lattice, int32_t state) {
  const int32_t id = chl_fst_is_final(lattice, state) ? lattice->final[state].string : 0;
  return chl_strings_get(&lattice->strings, id);
}

static chl_status expand(chl_fst *out, const chl_fst *lattice) {
  const size_t num_arcs = chl_fst_num_arcs(lattice);
  size_t num_links = 0, num_final_strings = 0;
  for (size_t i = 0; i < num_arcs; i++) {
    const size_t length = chl_strings_get(&lattice->strings, lattice->arcs[i].weight.string).size;
    num_links += length - (length > 0);
  }
  for (int32_t s = 0; s < lattice->num_states; s++) {
    const size_t length = final_string(lattice, s).size;
    num_links += length - (length > 0);
    num_final_strings += length > 0;
  }
  const size_t num_states = (size_t)lattice->num_states + num_links + num_final_strings;
  if (num_states > INT32_MAX) return chl_fail(CHL_LIMIT, "the lattice has too many states");
  const size_t first_link = num_arcs + num_final_strings;
  CHL_TRY(chl_fst_allocate(out, CHL_FST_LATTICE, (int32_t)num_states, first_link + num_links));
  out->start = lattice->start;

  expansion work = {out, lattice->num_states, 0, first_link};
  for (int32_t s = 0; s < lattice->num_states; s++) {
    const chl_span string = final_string(lattice, s);
    const chl_weight final = lattice->final[s];
    out->arc_begin[s] = work.next_arc;
    out->final[s] = final.string == 0 ? final : CHL_WEIGHT_ZERO;
    if (string.size > 0) expand_arc(&work, (chl_arc){0, 0, CHL_NO_STATE, final}, string);
    for (const chl_arc *arc = chl_arcs_begin(lattice, s); arc != chl_arcs_end(lattice, s); arc++) {
      expand_arc(&work, *arc, chl_strings_get(&lattice->strings, arc->weight.string));
    }
  }
  return CHL_OK;
}

// From state-level to compact: a state with one arc in and one wordless arc out disappears.

enum { UNNUMBERED = -1, INSIDE_CHAIN = -2 };

typedef struct {
  chl_builder builder;
  chl_ints order;
  chl_ints new_ids;
} factoring;

static chl_status find_chains(chl_ints *new_ids, const chl_fst *lattice) {
  CHL_TRY(chl_vec_resize_zeroed(new_ids, (size_t)lattice->num_states));
  int32_t *arcs_in = new_ids->data;
  const size_t num_arcs = chl_fst_num_arcs(lattice);
  for (size_t i = 0; i < num_arcs; i++) {
    int32_t *count = &arcs_in[lattice->arcs[i].next];
    *count = CHL_MIN(*count + 1, 2);
  }
  for (int32_t s = 0; s < lattice->num_states; s++) {
    const chl_arc *arc = chl_arcs_begin(lattice, s);
    const bool inside = arcs_in[s] == 1 && chl_arcs_end(lattice, s) - arc == 1 &&
                        arc->olabel == CHL_EPSILON && s != lattice->start &&
                        !chl_fst_is_final(lattice, s);
    new_ids->data[s] = inside ? INSIDE_CHAIN : UNNUMBERED;
  }
  return CHL_OK;
}

static int32_t number_state(factoring *work, int32_t state) {
  int32_t *id = &work->new_ids.data[state];
  if (*id == UNNUMBERED) *id = chl_builder_add_state(&work->builder);
  return *id;
}

static chl_status join_chain(factoring *work, const chl_fst *lattice, int32_t source,
                             const chl_arc *link) {
  chl_strings *strings = &work->builder.strings;
  chl_arc arc = {link->olabel, link->olabel, 0, link->weight};
  for (;;) {
    if (link->ilabel != CHL_EPSILON) CHL_TRY(chl_vec_push(&strings->symbols, link->ilabel));
    if (work->new_ids.data[link->next] != INSIDE_CHAIN) break;
    link = chl_arcs_begin(lattice, link->next);
    arc.weight = chl_costs_times(arc.weight, link->weight);
  }
  CHL_TRY(chl_strings_close(&arc.weight.string, strings));
  arc.next = number_state(work, link->next);
  chl_builder_add_arc(&work->builder, source, arc);
  return work->builder.status;
}

static chl_status join_chains(chl_fst *out, const chl_fst *lattice, factoring *work) {
  CHL_TRY(chl_fst_discovery_order(&work->order, lattice));
  CHL_TRY(find_chains(&work->new_ids, lattice));
  for (size_t i = 0; i < work->order.size; i++) {
    const int32_t s = work->order.data[i], source = number_state(work, s);
    if (source == INSIDE_CHAIN) continue;
    chl_builder_set_final(&work->builder, source, lattice->final[s]);
    for (const chl_arc *arc = chl_arcs_begin(lattice, s); arc != chl_arcs_end(lattice, s); arc++) {
      CHL_TRY(join_chain(work, lattice, source, arc));
    }
  }
  CHL_TRY(chl_builder_finish(out, &work->builder));
  bool acyclic;
  CHL_TRY(chl_fst_depth_first_order(&work->order, &acyclic, out));
  return acyclic ? chl_fst_sort_states(out, work->order.data) : CHL_OK;
}

static chl_status factor(chl_fst *out, const chl_fst *lattice) {
  factoring work = {.builder.kind = CHL_FST_COMPACT_LATTICE};
  const chl_status status = chl_fst_is_empty(lattice) ? chl_builder_finish(out, &work.builder)
                                                      : join_chains(out, lattice, &work);
  if (status != CHL_OK) chl_fst_clear(out);
  chl_builder_clear(&work.builder);
  chl_vec_clear(&work.order);
  chl_vec_clear(&work.new_ids);
  return status;
}

chl_status chl_lattice_convert_copy(chl_fst *out, const chl_fst *lattice, chl_fst_kind kind) {
  if (lattice->kind == kind) return chl_fst_copy(out, lattice);
  return kind == CHL_FST_COMPACT_LATTICE ? factor(out, lattice) : expand(out, lattice);
}

chl_status chl_lattice_convert(chl_fst *lattice, chl_fst_kind kind) {
  if (lattice->kind == kind) return CHL_OK;
  chl_fst converted = {0};
  CHL_TRY(chl_lattice_convert_copy(&converted, lattice, kind));
  chl_fst_move(lattice, &converted);
  return CHL_OK;
}
