// OpenFst's three binary layouts. Arrays grow only as the bytes that fill them arrive.
#include <inttypes.h>

#include "base/macros.h"
#include "fst/header.h"
#include "fst/io.h"

enum { ARRAY_ALIGNMENT = 16, MIN_VECTOR_STATE_SIZE = sizeof(float) + sizeof(int64_t) };

typedef struct {
  chl_input *in;
  chl_fst_header header;
  size_t costs_size;  // Bytes of a weight, without its string.
  // The vector layout is decoded into these, which then become the graph's arrays.
  chl_sizes arc_begin;
  CHL_VEC(chl_arc) arcs;
  CHL_VEC(chl_weight) final;
  // The other layouts hold two arrays, which are read whole.
  chl_bytes state_bytes, arc_bytes;
} binary_reader;

static inline int32_t load_int(const uint8_t *bytes) {
  int32_t value;
  memcpy(&value, bytes, sizeof value);
  return value;
}

static inline float load_float(const uint8_t *bytes) {
  float value;
  memcpy(&value, bytes, sizeof value);
  return value;
}

static inline chl_weight load_costs(const uint8_t *bytes, size_t costs_size) {
  if (costs_size == sizeof(float)) return chl_tropical(load_float(bytes));
  if (costs_size == 2 * sizeof(float)) {
    return (chl_weight){load_float(bytes), load_float(bytes + sizeof(float)), 0};
  }
  double costs[2];
  memcpy(costs, bytes, sizeof costs);
  return (chl_weight){(float)costs[0], (float)costs[1], 0};
}

// An arc with no string is two labels, the costs and the next state.
static size_t plain_arc_size(size_t costs_size) { return 3 * sizeof(int32_t) + costs_size; }

static void load_plain_arcs(chl_arc *arcs, const uint8_t *bytes, size_t count, size_t costs_size) {
  for (size_t i = 0; i < count; i++, bytes += plain_arc_size(costs_size)) {
    arcs[i] = (chl_arc){load_int(bytes), load_int(bytes + 4), load_int(bytes + 8 + costs_size),
                        load_costs(bytes + 8, costs_size)};
  }
}

// Makes at least one item available, and tells how many of the `wanted` are.
static inline chl_status require_items(size_t *count, chl_input *in, uint64_t wanted, size_t size) {
  CHL_TRY(chl_input_require(in, size));
  const size_t buffered = (size_t)(in->end - in->next);
  *count = wanted <= buffered && wanted * size <= buffered ? (size_t)wanted : buffered / size;
  return CHL_OK;
}

static chl_status read_string(int32_t *id, chl_strings *strings, chl_input *in, int32_t length) {
  if (length < 0) return chl_fail(CHL_FORMAT, "a weight's string has length %d", length);
  size_t count;
  for (size_t left = (size_t)length; left > 0; left -= count) {
    CHL_TRY(require_items(&count, in, left, sizeof(int32_t)));
    CHL_TRY(chl_vec_append(&strings->symbols, in->next, count));
    in->next += count * sizeof(int32_t);
  }
  return chl_strings_close(id, strings);
}

static inline chl_status read_weight(chl_weight *weight, chl_fst *fst, binary_reader *reader) {
  chl_input *in = reader->in;
  // The 4 bytes after the costs are a string's length, or else the start of a later field.
  CHL_TRY(chl_input_require(in, reader->costs_size + sizeof(int32_t)));
  *weight = load_costs(in->next, reader->costs_size);
  in->next += reader->costs_size;
  if (fst->kind != CHL_FST_COMPACT_LATTICE) return CHL_OK;
  const int32_t length = load_int(in->next);
  in->next += sizeof length;
  return length == 0 ? CHL_OK : read_string(&weight->string, &fst->strings, in, length);
}

static chl_status read_plain_arcs(binary_reader *reader, uint64_t num_arcs) {
  chl_input *in = reader->in;
  const size_t arc_size = plain_arc_size(reader->costs_size);
  size_t count;
  for (uint64_t left = num_arcs; left > 0; left -= count) {
    CHL_TRY(require_items(&count, in, left, arc_size));
    CHL_TRY(chl_vec_reserve(&reader->arcs, reader->arcs.size + count));
    load_plain_arcs(reader->arcs.data + reader->arcs.size, in->next, count, reader->costs_size);
    reader->arcs.size += count;
    in->next += count * arc_size;
  }
  return CHL_OK;
}

static chl_status read_string_arcs(chl_fst *fst, binary_reader *reader, uint64_t num_arcs) {
  chl_input *in = reader->in;
  for (uint64_t i = 0; i < num_arcs; i++) {
    CHL_TRY(chl_input_require(in, 2 * sizeof(int32_t)));
    chl_arc arc = {.ilabel = load_int(in->next), .olabel = load_int(in->next + 4)};
    in->next += 2 * sizeof(int32_t);
    CHL_TRY(read_weight(&arc.weight, fst, reader));
    CHL_TRY(chl_input_require(in, sizeof arc.next));
    arc.next = load_int(in->next);
    in->next += sizeof arc.next;
    CHL_TRY(chl_vec_push(&reader->arcs, arc));
  }
  return CHL_OK;
}

// A state is its final weight, a count and its arcs.
static chl_status read_vector_state(chl_fst *fst, binary_reader *reader) {
  chl_input *in = reader->in;
  chl_weight final;
  CHL_TRY(read_weight(&final, fst, reader));
  CHL_TRY(chl_vec_push(&reader->final, final));
  int64_t num_arcs;
  CHL_TRY(chl_input_require(in, sizeof num_arcs));
  memcpy(&num_arcs, in->next, sizeof num_arcs);
  in->next += sizeof num_arcs;
  if (num_arcs < 0) return chl_fail(CHL_FORMAT, "a state has %" PRId64 " arcs", num_arcs);
  CHL_TRY(fst->kind == CHL_FST_COMPACT_LATTICE ? read_string_arcs(fst, reader, (uint64_t)num_arcs)
                                               : read_plain_arcs(reader, (uint64_t)num_arcs));
  return chl_vec_push(&reader->arc_begin, reader->arcs.size);
}

static chl_status read_vector(chl_fst *fst, binary_reader *reader) {
  const bool counted = reader->header.num_states >= 0;
  const int32_t max_states = counted ? reader->header.num_states : INT32_MAX;
  // The header's count is trusted as far as the buffered bytes could hold that many states.
  const size_t plausible = (size_t)(reader->in->end - reader->in->next) / MIN_VECTOR_STATE_SIZE;
  const size_t expected = counted ? CHL_MIN((size_t)max_states, plausible) : 0;
  CHL_TRY(chl_vec_reserve(&reader->final, expected));
  CHL_TRY(chl_vec_reserve(&reader->arc_begin, expected + 1));
  CHL_TRY(chl_vec_reserve(&reader->arcs, expected + expected / 4 + 1));
  CHL_TRY(chl_vec_push(&reader->arc_begin, 0));
  for (int32_t s = 0; s < max_states; s++) {
    if (!counted && chl_input_peek(reader->in) == CHL_INPUT_EOF) break;
    CHL_TRY(read_vector_state(fst, reader));
  }
  fst->num_states = (int32_t)reader->final.size;
  CHL_SWAP(fst->arc_begin, reader->arc_begin.data);
  CHL_SWAP(fst->arcs, reader->arcs.data);
  CHL_SWAP(fst->final, reader->final.data);
  return reader->in->status == CHL_OK ? CHL_OK : chl_input_ended(reader->in);
}

static chl_status read_array(chl_bytes *bytes, binary_reader *reader, uint64_t size) {
  if (reader->header.aligned) {
    CHL_TRY(chl_input_skip(reader->in, -chl_input_offset(reader->in) % ARRAY_ALIGNMENT));
  }
  return chl_input_read_vec(bytes, reader->in, size);
}

static chl_status fail_on_offsets(void) {
  return chl_fail(CHL_FORMAT, "the graph's states do not agree with its list of arcs");
}

// A state is its final weight, its first arc, its number of arcs and two counts of epsilons.
static chl_status read_const(chl_fst *fst, binary_reader *reader) {
  const chl_fst_header *header = &reader->header;
  if (header->kind == CHL_FST_COMPACT_LATTICE || header->double_costs) {
    return chl_fail(CHL_FORMAT, "a const FST cannot have this arc type");
  }
  if (header->num_arcs < 0 || header->num_arcs > UINT32_MAX) return fail_on_offsets();
  const size_t costs_size = reader->costs_size, state_size = costs_size + 4 * sizeof(uint32_t);
  const size_t num_arcs = (size_t)header->num_arcs;
  CHL_TRY(read_array(&reader->state_bytes, reader, (uint64_t)header->num_states * state_size));
  CHL_TRY(read_array(&reader->arc_bytes, reader, (uint64_t)num_arcs * plain_arc_size(costs_size)));
  CHL_TRY(chl_fst_allocate(fst, header->kind, header->num_states, num_arcs));
  for (int32_t s = 0; s < fst->num_states; s++) {
    const uint8_t *state = reader->state_bytes.data + (size_t)s * state_size;
    fst->final[s] = load_costs(state, costs_size);
    if ((uint32_t)load_int(state + costs_size) != fst->arc_begin[s]) return fail_on_offsets();
    fst->arc_begin[s + 1] = fst->arc_begin[s] + (uint32_t)load_int(state + costs_size + 4);
  }
  if (fst->arc_begin[fst->num_states] != num_arcs) return fail_on_offsets();
  load_plain_arcs(fst->arcs, reader->arc_bytes.data, num_arcs, costs_size);
  return CHL_OK;
}

// Each state owns a run of elements: label, cost and next state. If it is final, the first has the
// label -1 and holds the final cost.
static chl_status read_compact_acceptor(chl_fst *fst, binary_reader *reader) {
  enum { ELEMENT_SIZE = 12 };
  if (fst->kind != CHL_FST_TROPICAL) {
    return chl_fail(CHL_FORMAT, "a compact acceptor cannot have this arc type");
  }
  const size_t num_states = (size_t)reader->header.num_states;
  CHL_TRY(read_array(&reader->state_bytes, reader, (num_states + 1) * sizeof(uint32_t)));
  const uint32_t *offsets = (const void *)reader->state_bytes.data;
  CHL_TRY(read_array(&reader->arc_bytes, reader, (uint64_t)offsets[num_states] * ELEMENT_SIZE));
  CHL_TRY(chl_fst_allocate(fst, CHL_FST_TROPICAL, (int32_t)num_states, offsets[num_states]));
  size_t num_arcs = 0;
  for (size_t s = 0; s < num_states; s++) {
    if (offsets[s] > offsets[s + 1] || offsets[s + 1] > offsets[num_states]) {
      return fail_on_offsets();
    }
    fst->final[s] = CHL_WEIGHT_ZERO;
    for (size_t i = offsets[s]; i < offsets[s + 1]; i++) {
      const uint8_t *element = reader->arc_bytes.data + i * ELEMENT_SIZE;
      const int32_t label = load_int(element);
      const chl_weight weight = chl_tropical(load_float(element + 4));
      if (label == -1 && i == offsets[s]) {
        fst->final[s] = weight;
      } else {
        fst->arcs[num_arcs++] = (chl_arc){label, label, load_int(element + 8), weight};
      }
    }
    fst->arc_begin[s + 1] = num_arcs;
  }
  fst->arc_begin[num_states] = num_arcs;
  return CHL_OK;
}

// The one negative label allowed: Kaldi's users give it to silence in lattices.
static bool has_word_minus_one(const chl_fst *fst, const chl_arc *arc) {
  if (fst->kind == CHL_FST_TROPICAL || arc->olabel != -1) return false;
  return arc->ilabel >= (fst->kind == CHL_FST_COMPACT_LATTICE ? -1 : 0);
}

static chl_status check_indices(const chl_fst *fst) {
  if (fst->num_states > 0 && fst->start >= fst->num_states) {
    return chl_fail(CHL_FORMAT, "the start is state %d, but there are %d states", fst->start,
                    fst->num_states);
  }
  const size_t num_arcs = chl_fst_num_arcs(fst);
  for (size_t i = 0; i < num_arcs; i++) {
    const chl_arc *arc = &fst->arcs[i];
    if ((uint32_t)arc->next >= (uint32_t)fst->num_states) {
      return chl_fail(CHL_FORMAT, "an arc leads to state %d, but there are %d states", arc->next,
                      fst->num_states);
    }
    if ((arc->ilabel | arc->olabel) < 0 && !has_word_minus_one(fst, arc)) {
      return chl_fail(CHL_FORMAT, "an arc has the label %d", CHL_MIN(arc->ilabel, arc->olabel));
    }
  }
  return CHL_OK;
}

static chl_status check_strings(const chl_ints *symbols) {
  int32_t lowest = 0;
  for (size_t i = 0; i < symbols->size; i++) lowest = CHL_MIN(lowest, symbols->data[i]);
  return lowest == 0 ? CHL_OK : chl_fail(CHL_FORMAT, "a weight has the transition-id %d", lowest);
}

static chl_status read_graph(chl_fst *fst, binary_reader *reader) {
  const chl_fst_header *header = &reader->header;
  CHL_TRY(chl_read_fst_header(&reader->header, reader->in));
  fst->kind = header->kind;
  reader->costs_size = (header->kind == CHL_FST_TROPICAL ? 1 : 2) *
                       (header->double_costs ? sizeof(double) : sizeof(float));
  switch (header->layout) {
    case CHL_LAYOUT_VECTOR: CHL_TRY(read_vector(fst, reader)); break;
    case CHL_LAYOUT_CONST: CHL_TRY(read_const(fst, reader)); break;
    case CHL_LAYOUT_COMPACT_ACCEPTOR: CHL_TRY(read_compact_acceptor(fst, reader)); break;
  }
  fst->start = header->start;
  CHL_TRY(check_strings(&fst->strings.symbols));
  return check_indices(fst);
}

chl_status chl_read_fst_binary(chl_fst *fst, chl_input *in) {
  chl_fst_clear(fst);
  binary_reader reader = {.in = in};
  const chl_status status = read_graph(fst, &reader);
  if (status != CHL_OK) chl_fst_clear(fst);
  chl_vec_clear(&reader.arc_begin);
  chl_vec_clear(&reader.arcs);
  chl_vec_clear(&reader.final);
  chl_vec_clear(&reader.state_bytes);
  chl_vec_clear(&reader.arc_bytes);
  return status;
}
