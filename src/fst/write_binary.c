// The vector and compact-acceptor layouts, which read_binary.c describes. Each graph is measured
// first and then stored in one piece.
#include "fst/header.h"
#include "fst/io.h"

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

void chl_write_fst_binary(chl_output *out, const chl_fst *fst) {
  chl_write_fst_header(out, CHL_LAYOUT_VECTOR, fst);
  uint8_t *at = chl_output_extend(out, vector_size(fst));
  if (at == NULL) return;
  const chl_fst graph = *fst;  // A local copy, which the stores below are known not to change.
  for (int32_t s = 0; s < graph.num_states; s++) {
    const chl_arc *arc = chl_arcs_begin(&graph, s), *end = chl_arcs_end(&graph, s);
    const int64_t num_arcs = end - arc;
    at = store_weight(at, &graph, graph.final[s]);
    at = store(at, &num_arcs, sizeof num_arcs);
    for (; arc != end; arc++) {
      at = store_int(at, arc->ilabel);
      at = store_int(at, arc->olabel);
      at = store_weight(at, &graph, arc->weight);
      at = store_int(at, arc->next);
    }
  }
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
  chl_write_fst_header(out, CHL_LAYOUT_COMPACT_ACCEPTOR, fst);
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
