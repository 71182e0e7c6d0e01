// The three layouts, which read_binary.c describes. A record is measured first and then stored in
// one piece; a whole file goes out in runs of states.
#include "base/macros.h"
#include "fst/header.h"
#include "fst/io.h"
#include "prof/range.h"

enum {
  STATES_PER_RUN = 1024,
  TROPICAL_ARC_SIZE = 16,
  VECTOR_STATE_SIZE = 12,
  CONST_STATE_SIZE = 20
};

static inline uint8_t *store(uint8_t *at, const void *value, size_t size) {
  memcpy(at, value, size);
  return at + size;
}

static inline uint8_t *store_int(uint8_t *at, int32_t value) {
  return store(at, &value, sizeof value);
}

static inline uint8_t *store_float(uint8_t *at, float value) {
  return store(at, &value, sizeof value);
}

static inline uint8_t *store_weight(uint8_t *at, const chl_fst *fst, chl_weight weight) {
  at = store_float(at, weight.graph);
  if (fst->kind == CHL_FST_TROPICAL) return at;
  at = store_float(at, weight.acoustic);
  if (fst->kind == CHL_FST_LATTICE) return at;
  const chl_span string = chl_strings_get(&fst->strings, weight.string);
  at = store_int(at, (int32_t)string.size);
  return string.size == 0 ? at : store(at, string.data, string.size * sizeof *string.data);
}

static size_t count_symbols(const chl_fst *fst) {
  const size_t num_arcs = chl_fst_num_arcs(fst);
  size_t count = 0;
  for (size_t i = 0; i < num_arcs; i++) {
    count += chl_strings_get(&fst->strings, fst->arcs[i].weight.string).size;
  }
  for (int32_t s = 0; s < fst->num_states; s++) {
    count += chl_strings_get(&fst->strings, fst->final[s].string).size;
  }
  return count;
}

static size_t vector_size(const chl_fst *fst) {
  static const size_t weight_sizes[] = {
      [CHL_FST_TROPICAL] = 4, [CHL_FST_LATTICE] = 8, [CHL_FST_COMPACT_LATTICE] = 12};
  const size_t weight_size = weight_sizes[fst->kind];
  const size_t num_symbols = fst->kind == CHL_FST_COMPACT_LATTICE ? count_symbols(fst) : 0;
  return (size_t)fst->num_states * (weight_size + sizeof(int64_t)) +
         chl_fst_num_arcs(fst) * (weight_size + 3 * sizeof(int32_t)) +
         num_symbols * sizeof(int32_t);
}

static inline uint8_t *store_arcs(uint8_t *at, const chl_fst *fst, const chl_arc *arc,
                                  const chl_arc *end) {
  for (; arc != end; arc++) {
    at = store_int(at, arc->ilabel);
    at = store_int(at, arc->olabel);
    at = store_weight(at, fst, arc->weight);
    at = store_int(at, arc->next);
  }
  return at;
}

// Each of these stores a part of the states from `begin` up to `end`.
typedef void run_storer(uint8_t *at, const chl_fst *fst, int32_t begin, int32_t end);

static void store_vector_states(uint8_t *at, const chl_fst *fst, int32_t begin, int32_t end) {
  const chl_fst graph = *fst;  // A local copy, which the stores below are known not to change.
  for (int32_t s = begin; s < end; s++) {
    const int64_t num_arcs = chl_arcs_end(&graph, s) - chl_arcs_begin(&graph, s);
    at = store_weight(at, &graph, graph.final[s]);
    at = store(at, &num_arcs, sizeof num_arcs);
    at = store_arcs(at, &graph, chl_arcs_begin(&graph, s), chl_arcs_end(&graph, s));
  }
}

static void store_const_states(uint8_t *at, const chl_fst *fst, int32_t begin, int32_t end) {
  for (int32_t s = begin; s < end; s++) {
    uint32_t num_arcs = 0, input_epsilons = 0, output_epsilons = 0;
    for (const chl_arc *arc = chl_arcs_begin(fst, s); arc != chl_arcs_end(fst, s); arc++) {
      num_arcs++;
      input_epsilons += arc->ilabel == CHL_EPSILON;
      output_epsilons += arc->olabel == CHL_EPSILON;
    }
    const uint32_t fields[] = {(uint32_t)fst->arc_begin[s], num_arcs, input_epsilons,
                               output_epsilons};
    at = store(store_float(at, fst->final[s].graph), fields, sizeof fields);
  }
}

static void store_const_arcs(uint8_t *at, const chl_fst *fst, int32_t begin, int32_t end) {
  const chl_fst graph = *fst;
  store_arcs(at, &graph, chl_arcs_begin(fst, begin), chl_arcs_begin(fst, end));
}

void chl_write_fst_binary(chl_output *out, const chl_fst *fst) {
  chl_write_fst_header(out, CHL_LAYOUT_VECTOR, fst, NULL);
  uint8_t *at = chl_output_extend(out, vector_size(fst));
  if (at != NULL) store_vector_states(at, fst, 0, fst->num_states);
}

static chl_status write_in_runs(chl_output *out, const chl_fst *fst, run_storer *store_run,
                                size_t state_size, size_t arc_size) {
  for (int32_t begin = 0, count; begin < fst->num_states; begin += count) {
    count = CHL_MIN(fst->num_states - begin, STATES_PER_RUN);
    const size_t num_arcs = fst->arc_begin[begin + count] - fst->arc_begin[begin];
    uint8_t *at = chl_output_extend(out, (size_t)count * state_size + num_arcs * arc_size);
    if (at != NULL) store_run(at, fst, begin, begin + count);
    CHL_TRY(chl_output_commit(out));
  }
  return CHL_OK;
}

static chl_status write_body(chl_output *out, const chl_fst *fst, chl_fst_layout layout) {
  if (layout == CHL_LAYOUT_VECTOR) {
    return write_in_runs(out, fst, store_vector_states, VECTOR_STATE_SIZE, TROPICAL_ARC_SIZE);
  }
  if (chl_fst_num_arcs(fst) > UINT32_MAX) {
    return chl_fail(CHL_LIMIT, "a const FST cannot hold %zu arcs", chl_fst_num_arcs(fst));
  }
  CHL_TRY(write_in_runs(out, fst, store_const_states, CONST_STATE_SIZE, 0));
  return write_in_runs(out, fst, store_const_arcs, 0, TROPICAL_ARC_SIZE);
}

chl_status chl_write_fst_file(const char *wxfilename, const chl_fst *fst, chl_fst_layout layout,
                              const chl_symbols *symbols, uint32_t flags) {
  CHL_BLOCK_RANGE("write");
  chl_output out;
  CHL_TRY(chl_output_open(&out, wxfilename, flags));
  chl_write_fst_header(&out, layout, fst, symbols);
  return chl_output_close(&out, write_body(&out, fst, layout));
}

static inline uint8_t *store_element(uint8_t *at, int32_t label, float cost, int32_t next) {
  return store_int(store_float(store_int(at, label), cost), next);
}

void chl_write_fst_compact_acceptor(chl_output *out, const chl_fst *fst) {
  const chl_fst graph = *fst;
  size_t num_elements = chl_fst_num_arcs(&graph);
  for (int32_t s = 0; s < graph.num_states; s++) num_elements += chl_fst_is_final(&graph, s);
  if (num_elements > UINT32_MAX) {
    out->status = chl_fail(CHL_LIMIT, "a compact acceptor cannot hold %zu arcs", num_elements);
    return;
  }
  chl_write_fst_header(out, CHL_LAYOUT_COMPACT_ACCEPTOR, fst, NULL);
  const size_t offsets_size = ((size_t)graph.num_states + 1) * sizeof(uint32_t);
  uint8_t *offsets = chl_output_extend(out, offsets_size + num_elements * 3 * sizeof(int32_t));
  if (offsets == NULL) return;
  uint8_t *at = offsets + offsets_size;
  uint32_t offset = 0;
  for (int32_t s = 0; s < graph.num_states; s++) {
    offsets = store(offsets, &offset, sizeof offset);
    if (chl_fst_is_final(&graph, s)) {
      at = store_element(at, -1, graph.final[s].graph, CHL_NO_STATE);
      offset++;
    }
    const chl_arc *end = chl_arcs_end(&graph, s);
    for (const chl_arc *arc = chl_arcs_begin(&graph, s); arc != end; arc++, offset++) {
      at = store_element(at, arc->ilabel, arc->weight.graph, arc->next);
    }
  }
  store(offsets, &offset, sizeof offset);
}
