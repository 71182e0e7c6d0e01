#include "fst/header.h"

#include <inttypes.h>

#include "base/macros.h"
#include "fst/properties.h"

enum { FST_MAGIC = 2125659606, SYMBOLS_MAGIC = 2125658996 };
enum { HAS_INPUT_SYMBOLS = 1, HAS_OUTPUT_SYMBOLS = 2, IS_ALIGNED = 4 };
enum { ALIGNED_VERSION = 1, CURRENT_VERSION = 2 };
enum { EXPANDED_PROPERTY = 1, MUTABLE_PROPERTY = 2 };
enum { NAME_SIZE = 64 };

// What follows the two type names.
typedef struct {
  int32_t version, flags;
  uint64_t properties;
  int64_t start, num_states, num_arcs;
} header_fields;

static const char *const layout_names[] = {
    [CHL_LAYOUT_VECTOR] = "vector",
    [CHL_LAYOUT_CONST] = "const",
    [CHL_LAYOUT_COMPACT_ACCEPTOR] = "compact_acceptor",
};

// The types that we write come first, in the order of chl_fst_kind.
static const struct {
  const char *name;
  chl_fst_kind kind;
  bool double_costs;
} arc_types[] = {
    {"standard", CHL_FST_TROPICAL, false},
    {"lattice4", CHL_FST_LATTICE, false},
    {"compactlattice44", CHL_FST_COMPACT_LATTICE, false},
    {"lattice8", CHL_FST_LATTICE, true},
    {"compactlattice84", CHL_FST_COMPACT_LATTICE, true},
};

// Bytes that are not printable become "?", since the name may end up in a message.
static chl_status read_name(char name[NAME_SIZE], chl_input *in) {
  uint32_t size;
  CHL_TRY(chl_input_read(in, &size, sizeof size));
  if (size >= NAME_SIZE) return chl_fail(CHL_FORMAT, "the graph's header is damaged");
  CHL_TRY(chl_input_read(in, name, size));
  for (uint32_t i = 0; i < size; i++) {
    if (name[i] < ' ' || name[i] > '~') name[i] = '?';
  }
  name[size] = '\0';
  return CHL_OK;
}

static chl_status read_layout(chl_fst_header *header, chl_input *in) {
  char name[NAME_SIZE];
  CHL_TRY(read_name(name, in));
  for (size_t i = 0; i < CHL_COUNT(layout_names); i++) {
    if (strcmp(name, layout_names[i]) != 0) continue;
    header->layout = (chl_fst_layout)i;
    return CHL_OK;
  }
  return chl_fail(CHL_FORMAT, "the FST type is '%s', not vector, const or compact_acceptor", name);
}

static chl_status read_arc_type(chl_fst_header *header, chl_input *in) {
  char name[NAME_SIZE];
  CHL_TRY(read_name(name, in));
  for (size_t i = 0; i < CHL_COUNT(arc_types); i++) {
    if (strcmp(name, arc_types[i].name) != 0) continue;
    header->kind = arc_types[i].kind;
    header->double_costs = arc_types[i].double_costs;
    return CHL_OK;
  }
  return chl_fail(CHL_FORMAT, "the arc type is '%s', not standard or that of a lattice", name);
}

static chl_status skip_text(chl_input *in) {
  uint32_t size;
  CHL_TRY(chl_input_read(in, &size, sizeof size));
  return chl_input_skip(in, size);
}

// A symbol table is a name, the next free key, a count, and then pairs of text and key.
static chl_status skip_symbol_table(chl_input *in) {
  int32_t magic;
  CHL_TRY(chl_input_read(in, &magic, sizeof magic));
  if (magic != SYMBOLS_MAGIC) return chl_fail(CHL_FORMAT, "the graph's symbol table is damaged");
  CHL_TRY(skip_text(in));
  CHL_TRY(chl_input_skip(in, sizeof(int64_t)));
  uint64_t count;
  CHL_TRY(chl_input_read(in, &count, sizeof count));
  for (uint64_t i = 0; i < count; i++) {
    CHL_TRY(skip_text(in));
    CHL_TRY(chl_input_skip(in, sizeof(int64_t)));
  }
  return CHL_OK;
}

static chl_status take_fields(chl_fst_header *header, const header_fields *fields) {
  const bool is_vector = header->layout == CHL_LAYOUT_VECTOR;
  if (fields->version < (is_vector ? CURRENT_VERSION : ALIGNED_VERSION)) {
    return chl_fail(CHL_FORMAT, "version %d of the FST format is too old", fields->version);
  }
  if (fields->num_states < (is_vector ? -1 : 0) || fields->num_states > INT32_MAX ||
      fields->start < CHL_NO_STATE || fields->start > INT32_MAX) {
    return chl_fail(CHL_FORMAT, "the graph's header gives %" PRId64 " states and start %" PRId64,
                    fields->num_states, fields->start);
  }
  header->aligned = (fields->flags & IS_ALIGNED) != 0 || fields->version == ALIGNED_VERSION;
  header->start = (int32_t)fields->start;
  header->num_states = (int32_t)fields->num_states;
  header->num_arcs = fields->num_arcs;
  return CHL_OK;
}

chl_status chl_read_fst_header(chl_fst_header *header, chl_input *in) {
  int32_t magic;
  CHL_TRY(chl_input_read(in, &magic, sizeof magic));
  if (magic != FST_MAGIC) {
    return chl_fail(CHL_FORMAT, "expected a graph in OpenFst's binary format");
  }
  CHL_TRY(read_layout(header, in));
  CHL_TRY(read_arc_type(header, in));
  header_fields fields;
  CHL_TRY(chl_input_read(in, &fields, sizeof fields));
  CHL_TRY(take_fields(header, &fields));
  if (fields.flags & HAS_INPUT_SYMBOLS) CHL_TRY(skip_symbol_table(in));
  if (fields.flags & HAS_OUTPUT_SYMBOLS) CHL_TRY(skip_symbol_table(in));
  return CHL_OK;
}

static void write_name(chl_output *out, const char *name) {
  const int32_t size = (int32_t)strlen(name);
  chl_output_write(out, &size, sizeof size);
  chl_output_text(out, name);
}

static void write_symbol_table(chl_output *out, const chl_symbols *symbols) {
  const int32_t magic = SYMBOLS_MAGIC;
  const int64_t count = chl_symbols_count(symbols);
  int64_t free_key = 0;
  for (int32_t i = 0; i < count; i++) {
    free_key = CHL_MAX(free_key, (int64_t)chl_symbols_id_at(symbols, i) + 1);
  }
  chl_output_write(out, &magic, sizeof magic);
  write_name(out, "words");
  chl_output_write(out, &free_key, sizeof free_key);
  chl_output_write(out, &count, sizeof count);
  for (int32_t i = 0; i < count; i++) {
    const int64_t key = chl_symbols_id_at(symbols, i);
    write_name(out, chl_intern_key(&symbols->names, i, NULL));
    chl_output_write(out, &key, sizeof key);
  }
}

void chl_write_fst_header(chl_output *out, chl_fst_layout layout, const chl_fst *fst,
                          const chl_symbols *symbols) {
  const bool is_vector = layout == CHL_LAYOUT_VECTOR;
  header_fields fields = {
      .version = CURRENT_VERSION,
      .flags = symbols != NULL ? HAS_INPUT_SYMBOLS | HAS_OUTPUT_SYMBOLS : 0,
      .start = chl_fst_is_empty(fst) ? CHL_NO_STATE : fst->start,
      .num_states = fst->num_states,
      .num_arcs = is_vector ? 0 : (int64_t)chl_fst_num_arcs(fst),
  };
  const chl_status status = chl_fst_properties(&fields.properties, fst);
  if (out->status == CHL_OK) out->status = status;
  fields.properties |= EXPANDED_PROPERTY | (is_vector ? MUTABLE_PROPERTY : 0);

  const int32_t magic = FST_MAGIC;
  chl_output_write(out, &magic, sizeof magic);
  write_name(out, layout_names[layout]);
  write_name(out, arc_types[fst->kind].name);
  chl_output_write(out, &fields, sizeof fields);
  for (int side = 0; side < 2 && symbols != NULL; side++) write_symbol_table(out, symbols);
}
