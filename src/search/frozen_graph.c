#include "search/frozen_graph.h"

#include "base/macros.h"
#include "fst/header.h"
#include "prof/host_memory.h"

enum { UNSEEN = -1, ON_PATH = -2 };

// An arc as OpenFst stores it, at any address.
typedef struct __attribute__((packed, may_alias)) {
  int32_t input, word;
  float cost;
  int32_t next;
} stored_arc;

typedef struct {
  chl_frozen_graph *graph;
  const chl_transition_model *model;
  int32_t num_states;
  CHL_VEC(stored_arc) epsilons;  // Of the state under way. They follow its other arcs.
} freezer;

static chl_status allocate(freezer *f, int32_t num_states, size_t num_arcs, int32_t start) {
  if (num_states == 0 || start == CHL_NO_STATE) return chl_fail(CHL_INVALID, "the graph is empty");
  if (num_arcs >= INT32_MAX) return chl_fail(CHL_LIMIT, "the graph has over 2^31 arcs");
  chl_frozen_graph *graph = f->graph;
  CHL_TRY(chl_vec_reserve(&graph->states, (size_t)num_states + 1));
  CHL_TRY(chl_vec_reserve(&graph->arcs, num_arcs + 1));
  CHL_TRY(chl_vec_reserve(&graph->labels, num_arcs + 1));
  graph->states.size = (size_t)num_states + 1;
  // A search jumps about the graph, so these save it many misses in the TLB.
  chl_host_prefer_huge_pages(graph->states.data, graph->states.size * sizeof(chl_frozen_state));
  chl_host_prefer_huge_pages(graph->arcs.data, num_arcs * sizeof(chl_frozen_arc));
  chl_host_prefer_huge_pages(graph->labels.data, num_arcs * sizeof(chl_arc_labels));
  graph->states.data[0].first_arc = 0;
  graph->start = start;
  graph->num_columns = f->model != NULL ? f->model->num_pdfs : 0;
  f->num_states = num_states;
  return CHL_OK;
}

__attribute__((cold, noinline)) static chl_status refuse_arc(const freezer *f, stored_arc arc) {
  if (!(arc.cost > -INFINITY)) return chl_fail(CHL_INVALID, "an arc has the cost %g", arc.cost);
  if ((arc.input | arc.word) < 0) {
    return chl_fail(CHL_INVALID, "an arc has the label %d", CHL_MIN(arc.input, arc.word));
  }
  if ((uint32_t)arc.next >= (uint32_t)f->num_states) {
    return chl_fail(CHL_FORMAT, "an arc leads to state %d, but there are %d states", arc.next,
                    f->num_states);
  }
  return chl_check_transition_ids(f->model, &(int32_t){arc.input}, 1);
}

static inline void append_arc(chl_frozen_graph *graph, stored_arc arc, int32_t column) {
  graph->arcs.data[graph->arcs.size++] = (chl_frozen_arc){arc.next, arc.cost, column};
  graph->labels.data[graph->labels.size++] = (chl_arc_labels){arc.input, arc.word};
}

static inline chl_status add_arc(freezer *f, stored_arc arc) {
  const chl_transition_model *model = f->model;
  if (!(arc.cost > -INFINITY) || (arc.input | arc.word) < 0 ||
      (uint32_t)arc.next >= (uint32_t)f->num_states ||
      (model != NULL && (size_t)arc.input >= model->transitions.size)) {
    return refuse_arc(f, arc);
  }
  if (arc.cost == INFINITY) return CHL_OK;
  if (arc.input == CHL_EPSILON) return chl_vec_push(&f->epsilons, arc);
  if (model == NULL) f->graph->num_columns = CHL_MAX(f->graph->num_columns, arc.input);
  append_arc(f->graph, arc,
             model != NULL ? chl_transition_of(model, arc.input)->pdf : arc.input - 1);
  return CHL_OK;
}

// Follows the state's arcs. Its final cost has been set.
static inline chl_status end_state(freezer *f, int32_t s) {
  chl_frozen_state *state = &f->graph->states.data[s];
  state->first_epsilon = (int32_t)f->graph->arcs.size;
  state->height = f->epsilons.size > 0 ? UNSEEN : 0;
  for (size_t i = 0; i < f->epsilons.size; i++) append_arc(f->graph, f->epsilons.data[i], 0);
  f->epsilons.size = 0;
  state[1].first_arc = (int32_t)f->graph->arcs.size;
  if (state->final_cost > -INFINITY) return CHL_OK;
  return chl_fail(CHL_INVALID, "its final cost is %g", state->final_cost);
}

// A depth-first search over epsilon arcs. `path` holds each state with its next arc.
static chl_status measure_from(chl_frozen_graph *graph, chl_ints *path, int32_t root) {
  chl_frozen_state *states = graph->states.data;
  const chl_frozen_arc *arcs = graph->arcs.data;
  int32_t state = root, arc = states[root].first_epsilon;
  for (states[root].height = ON_PATH;;) {
    const int32_t end = states[state + 1].first_arc;
    while (arc < end && states[arcs[arc].next].height >= 0) arc++;
    if (arc < end) {
      CHL_TRY(chl_vec_append(path, ((int32_t[]){state, arc}), 2));
      state = arcs[arc].next;
      if (states[state].height == ON_PATH) {
        return chl_fail(CHL_INVALID, "state %d lies on a cycle of arcs that take no frame", state);
      }
      states[state].height = ON_PATH;
      arc = states[state].first_epsilon;
      continue;
    }
    int32_t height = 0;
    for (arc = states[state].first_epsilon; arc < end; arc++) {
      height = CHL_MAX(height, states[arcs[arc].next].height + 1);
    }
    states[state].height = height;
    graph->max_height = CHL_MAX(graph->max_height, height);
    if (path->size == 0) return CHL_OK;
    arc = path->data[--path->size];
    state = path->data[--path->size];
  }
}

static chl_status measure_heights(chl_frozen_graph *graph) {
  chl_ints path = {0};
  chl_status status = CHL_OK;
  for (size_t s = 0; status == CHL_OK && s + 1 < graph->states.size; s++) {
    if (graph->states.data[s].height == UNSEEN) status = measure_from(graph, &path, (int32_t)s);
  }
  chl_vec_clear(&path);
  return status;
}

static chl_status copy_state(freezer *f, const chl_fst *graph, int32_t s) {
  for (const chl_arc *arc = chl_arcs_begin(graph, s); arc < chl_arcs_end(graph, s); arc++) {
    const float cost = arc->weight.graph + arc->weight.acoustic;
    CHL_TRY(add_arc(f, (stored_arc){arc->ilabel, arc->olabel, cost, arc->next}));
  }
  f->graph->states.data[s].final_cost = graph->final[s].graph + graph->final[s].acoustic;
  return end_state(f, s);
}

static chl_status finish(freezer *f, chl_status status) {
  chl_vec_clear(&f->epsilons);
  return status == CHL_OK ? measure_heights(f->graph) : status;
}

chl_status chl_freeze_graph(chl_frozen_graph *out, const chl_fst *graph,
                            const chl_transition_model *model) {
  chl_frozen_graph_clear(out);
  freezer f = {.graph = out, .model = model};
  chl_status status = allocate(&f, graph->num_states, chl_fst_num_arcs(graph), graph->start);
  for (int32_t s = 0; status == CHL_OK && s < graph->num_states; s++) {
    status = chl_context(copy_state(&f, graph, s), "state %d", s);
  }
  return finish(&f, status);
}

typedef struct {
  float final_cost;
  uint32_t first_arc, num_arcs, num_input_epsilons, num_output_epsilons;
} stored_state;

static chl_status skip_padding(chl_input *in, const chl_fst_header *header) {
  return header->aligned ? chl_input_skip(in, -chl_input_offset(in) % 16) : CHL_OK;
}

// Leaves each state's number of arcs in its `height`.
static chl_status read_states(freezer *f, chl_input *in, uint64_t num_arcs) {
  uint64_t total = 0;
  bool do_agree = true;
  for (int32_t s = 0; s < f->num_states; s++) {
    stored_state state;
    CHL_TRY(chl_input_require(in, sizeof state));
    memcpy(&state, in->next, sizeof state);
    in->next += sizeof state;
    do_agree &= state.first_arc == total;
    total += state.num_arcs;
    f->graph->states.data[s] =
        (chl_frozen_state){.height = (int32_t)state.num_arcs, .final_cost = state.final_cost};
  }
  if (do_agree && total == num_arcs) return CHL_OK;
  return chl_fail(CHL_FORMAT, "the graph's states do not agree with its list of arcs");
}

static inline chl_status read_arcs(freezer *f, chl_input *in, int32_t s) {
  for (int32_t left = f->graph->states.data[s].height; left > 0; left--) {
    CHL_TRY(chl_input_require(in, sizeof(stored_arc)));
    CHL_TRY(add_arc(f, *(const stored_arc *)in->next));
    in->next += sizeof(stored_arc);
  }
  return end_state(f, s);
}

static chl_status read_const(freezer *f, chl_input *in, const chl_fst_header *header) {
  CHL_TRY(allocate(f, header->num_states, (size_t)header->num_arcs, header->start));
  CHL_TRY(skip_padding(in, header));
  CHL_TRY(read_states(f, in, (uint64_t)header->num_arcs));
  CHL_TRY(skip_padding(in, header));
  for (int32_t s = 0; s < f->num_states; s++)
    CHL_TRY(chl_context(read_arcs(f, in, s), "state %d", s));
  return CHL_OK;
}

// Consumes the header only if it is that of a `const` graph and the file is long enough for its
// counts, which then may size the arrays.
static chl_status accept_const_header(bool *is_const, chl_fst_header *header, chl_input *in) {
  chl_input head;
  const uint64_t begin = chl_input_offset(in);
  const size_t size = chl_input_fill(in, CHL_INPUT_WINDOW);
  chl_input_open_memory(&head, in->next, size);
  *is_const = chl_input_is_seekable(in) && chl_read_fst_header(header, &head) == CHL_OK &&
              header->layout == CHL_LAYOUT_CONST && header->kind == CHL_FST_TROPICAL &&
              !header->double_costs && header->num_arcs >= 0 && header->num_arcs <= UINT32_MAX &&
              header->start < header->num_states;
  if (!*is_const) return CHL_OK;
  const uint64_t body = begin + chl_input_offset(&head);
  *is_const = chl_input_seek(in, body + (uint64_t)header->num_states * sizeof(stored_state) +
                                     (uint64_t)header->num_arcs * sizeof(stored_arc)) == CHL_OK;
  return chl_input_seek(in, *is_const ? body : begin);
}

static chl_status read_graph(void *object, chl_input *in) {
  const chl_graph_to_freeze *job = object;
  chl_fst_header header;
  bool is_const;
  CHL_TRY(accept_const_header(&is_const, &header, in));
  if (is_const) {
    chl_frozen_graph_clear(job->out);
    freezer f = {.graph = job->out, .model = job->model};
    return finish(&f, read_const(&f, in, &header));
  }
  chl_fst graph = {0};
  chl_status status = chl_fst_codec.read(&graph, in);
  if (status == CHL_OK) status = chl_freeze_graph(job->out, &graph, job->model);
  chl_fst_clear(&graph);
  return status;
}

static void clear_graph(void *object) {
  chl_frozen_graph_clear(((chl_graph_to_freeze *)object)->out);
}

const chl_codec chl_frozen_graph_codec = {
    .name = "graph", .size = sizeof(chl_graph_to_freeze), .read = read_graph, .clear = clear_graph};

void chl_frozen_graph_clear(chl_frozen_graph *graph) {
  chl_vec_clear(&graph->states);
  chl_vec_clear(&graph->arcs);
  chl_vec_clear(&graph->labels);
  *graph = (chl_frozen_graph){0};
}
