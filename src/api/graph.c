// Graphs from and to a caller's arrays.
#include "chainlat/graph.h"

#include <inttypes.h>

#include "api/object.h"
#include "fst/builder.h"

_Static_assert((int)CHL_GRAPH_TROPICAL == (int)CHL_FST_TROPICAL &&
                   (int)CHL_GRAPH_LATTICE == (int)CHL_FST_LATTICE &&
                   (int)CHL_GRAPH_COMPACT_LATTICE == (int)CHL_FST_COMPACT_LATTICE,
               "kinds are converted by a cast");

static chl_status check_state(const char *role, int32_t state, const chl_graph_arrays *arrays) {
  if (state >= 0 && state < arrays->num_states) return CHL_OK;
  return chl_fail(CHL_INVALID, "%s %d is not among the %d states", role, state, arrays->num_states);
}

static chl_status check_header(const chl_graph_arrays *arrays) {
  CHL_TRY(chl_check_size(arrays));
  if (arrays->kind < CHL_GRAPH_TROPICAL || arrays->kind > CHL_GRAPH_COMPACT_LATTICE) {
    return chl_fail(CHL_INVALID, "%d is not a kind of graph", arrays->kind);
  }
  if (arrays->num_states < 0 || arrays->num_arcs < 0 || arrays->num_symbols < 0) {
    return chl_fail(CHL_INVALID, "a count of states, arcs or symbols is negative");
  }
  if (arrays->num_arcs > 0 &&
      (arrays->sources == NULL || arrays->destinations == NULL || arrays->input_labels == NULL)) {
    return chl_fail(CHL_INVALID, "arcs need sources, destinations and input labels");
  }
  if (arrays->num_symbols > 0 &&
      (arrays->kind != CHL_GRAPH_COMPACT_LATTICE || arrays->symbols == NULL)) {
    return chl_fail(CHL_INVALID, "strings need a compact lattice, and symbols");
  }
  return arrays->start == CHL_NO_STATE ? CHL_OK : check_state("start", arrays->start, arrays);
}

static float cost_at(const float *costs, int64_t index) { return costs != NULL ? costs[index] : 0; }

// `string` is the position of the weight's string among those of the arrays.
static chl_status make_weight(chl_weight *out, chl_builder *builder, const chl_graph_arrays *arrays,
                              float graph, float acoustic, int64_t string) {
  *out = CHL_WEIGHT_ZERO;
  if (!(graph > -INFINITY && acoustic > -INFINITY)) {
    return chl_fail(CHL_INVALID, "a cost is NaN or minus infinity");
  }
  if (graph == INFINITY || acoustic == INFINITY) return CHL_OK;
  if (arrays->kind == CHL_GRAPH_TROPICAL && acoustic != 0) {
    return chl_fail(CHL_INVALID, "only lattices have acoustic costs");
  }
  *out = (chl_weight){graph, acoustic, 0};
  if (arrays->string_offsets == NULL) return CHL_OK;
  const int64_t begin = arrays->string_offsets[string], end = arrays->string_offsets[string + 1];
  if (begin < 0 || end < begin || end > arrays->num_symbols) {
    return chl_fail(CHL_INVALID, "its string's offsets are out of order or range");
  }
  for (int64_t i = begin; i < end; i++) {
    if (arrays->symbols[i] < 0) return chl_fail(CHL_INVALID, "a transition-id is negative");
  }
  if (end > begin) {
    const chl_span symbols = {arrays->symbols + begin, (size_t)(end - begin)};
    out->string = chl_builder_add_string(builder, symbols);
  }
  return CHL_OK;
}

static chl_status add_arc(chl_builder *builder, const chl_graph_arrays *arrays, int64_t i) {
  const int32_t *outputs = arrays->output_labels ? arrays->output_labels : arrays->input_labels;
  chl_arc arc = {arrays->input_labels[i], outputs[i], arrays->destinations[i], CHL_WEIGHT_ONE};
  CHL_TRY(check_state("source", arrays->sources[i], arrays));
  CHL_TRY(check_state("destination", arc.next, arrays));
  const int32_t lowest_input = arrays->kind == CHL_GRAPH_COMPACT_LATTICE ? -1 : 0;
  const int32_t lowest_output = arrays->kind == CHL_GRAPH_TROPICAL ? 0 : -1;
  if (arc.ilabel < lowest_input || arc.olabel < lowest_output) {
    return chl_fail(CHL_INVALID, "a label is negative");
  }
  if (arrays->kind == CHL_GRAPH_COMPACT_LATTICE && arc.ilabel != arc.olabel) {
    return chl_fail(CHL_INVALID, "a compact lattice has the same label on both sides");
  }
  CHL_TRY(make_weight(&arc.weight, builder, arrays, cost_at(arrays->graph_costs, i),
                      cost_at(arrays->acoustic_costs, i), i));
  chl_builder_add_arc(builder, arrays->sources[i], arc);
  return builder->status;
}

static chl_status set_final(chl_builder *builder, const chl_graph_arrays *arrays, int32_t state) {
  chl_weight weight;
  CHL_TRY(make_weight(&weight, builder, arrays, cost_at(arrays->final_graph_costs, state),
                      cost_at(arrays->final_acoustic_costs, state), arrays->num_arcs + state));
  chl_builder_set_final(builder, state, weight);
  return builder->status;
}

static chl_status build(chl_fst *out, chl_builder *builder, const chl_graph_arrays *arrays) {
  chl_builder_ensure_states(builder, arrays->num_states);
  CHL_TRY(builder->status);
  for (int64_t i = 0; i < arrays->num_arcs; i++) {
    CHL_TRY(chl_context(add_arc(builder, arrays, i), "arc %" PRId64, i));
  }
  for (int32_t state = 0; state < arrays->num_states; state++) {
    CHL_TRY(chl_context(set_final(builder, arrays, state), "final weight of state %d", state));
  }
  return chl_builder_finish(out, builder);
}

chl_status chl_graph_from_arrays(chl_fst *out, const chl_graph_arrays *arrays) {
  CHL_TRY(check_header(arrays));
  chl_builder builder = {.kind = (chl_fst_kind)arrays->kind, .start = arrays->start};
  const chl_status status = build(out, &builder, arrays);
  chl_builder_clear(&builder);
  return status;
}

static void put_int(int32_t *array, int64_t index, int32_t value) {
  if (array != NULL) array[index] = value;
}

static void put_cost(float *array, int64_t index, float value) {
  if (array != NULL) array[index] = value;
}

// Appends string number `index`, and counts its symbols.
static void put_string(chl_graph_arrays *arrays, int64_t index, chl_span string) {
  if (arrays->symbols != NULL && string.size > 0) {
    memcpy(arrays->symbols + arrays->num_symbols, string.data, string.size * sizeof *string.data);
  }
  arrays->num_symbols += (int64_t)string.size;
  if (arrays->string_offsets != NULL) arrays->string_offsets[index + 1] = arrays->num_symbols;
}

chl_status chl_graph_to_arrays(chl_graph_arrays *arrays, const chl_fst *graph) {
  CHL_TRY(chl_check_size(arrays));
  arrays->kind = (int32_t)graph->kind;
  arrays->num_states = graph->num_states;
  arrays->start = chl_fst_is_empty(graph) ? CHL_NO_STATE : graph->start;
  arrays->num_arcs = (int64_t)chl_fst_num_arcs(graph);
  arrays->num_symbols = 0;
  if (arrays->string_offsets != NULL) arrays->string_offsets[0] = 0;

  for (int32_t state = 0; state < graph->num_states; state++) {
    for (chl_arc *arc = chl_arcs_begin(graph, state); arc != chl_arcs_end(graph, state); arc++) {
      const int64_t i = arc - graph->arcs;
      put_int(arrays->sources, i, state);
      put_int(arrays->destinations, i, arc->next);
      put_int(arrays->input_labels, i, arc->ilabel);
      put_int(arrays->output_labels, i, arc->olabel);
      put_cost(arrays->graph_costs, i, arc->weight.graph);
      put_cost(arrays->acoustic_costs, i, arc->weight.acoustic);
      put_string(arrays, i, chl_strings_get(&graph->strings, arc->weight.string));
    }
  }
  for (int32_t state = 0; state < graph->num_states; state++) {
    const chl_weight final = graph->final[state];
    put_cost(arrays->final_graph_costs, state, final.graph);
    put_cost(arrays->final_acoustic_costs, state, final.acoustic);
    put_string(arrays, arrays->num_arcs + state, chl_strings_get(&graph->strings, final.string));
  }
  return CHL_OK;
}
