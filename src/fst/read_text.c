// Kaldi's text form. Fields in brackets default to the weight one.
//
//                    arc                                        final state
//   tropical         from to ilabel olabel [cost]               state [cost]
//   lattice          from to ilabel olabel [graph,acoustic]     state [graph,acoustic]
//   compact lattice  from to word [graph,acoustic,1_2_3]        state [graph,acoustic,1_2_3]
#include "base/macros.h"
#include "base/number.h"
#include "fst/builder.h"
#include "fst/io.h"
#include "io/text.h"

enum { MAX_FIELDS = 5 };

// State numbers may have gaps, but not such that a few lines claim a great deal of memory.
enum { FREE_STATES = 1 << 16, STATES_PER_LINE = 16 };

typedef struct {
  int32_t state;
  chl_weight weight;
} final_line;

typedef struct {
  chl_builder builder;
  size_t kind_line;  // The first line that showed the kind of lattice, or 0.
  int32_t max_state;
  size_t num_lines;
  chl_chars line;
  CHL_VEC(final_line) finals;
} text_reader;

// Returns the number of fields, or MAX_FIELDS + 1 if there are more.
static int split_line(chl_word fields[MAX_FIELDS], const chl_chars *line) {
  int count = 0;
  for (size_t i = 0; i < line->size; i++) {
    if (chl_is_space(line->data[i])) continue;
    if (count == MAX_FIELDS) return MAX_FIELDS + 1;
    const size_t begin = i;
    while (i < line->size && !chl_is_space(line->data[i])) i++;
    fields[count++] = (chl_word){line->data + begin, i - begin};
  }
  return count;
}

// Removes from `rest` and returns what comes before `separator`. If there is no separator, that is
// all of it, and `rest->text` becomes NULL.
static chl_word take_until(chl_word *rest, char separator) {
  const chl_word whole = *rest;
  const char *found = memchr(whole.text, separator, whole.length);
  if (found == NULL) {
    *rest = (chl_word){NULL, 0};
    return whole;
  }
  const size_t size = (size_t)(found - whole.text);
  *rest = (chl_word){found + 1, whole.length - size - 1};
  return (chl_word){whole.text, size};
}

static chl_status fail_on_field(const char *wanted, chl_word found) {
  char quoted[CHL_QUOTE_SIZE];
  return chl_fail(CHL_FORMAT, "expected %s, not %s", wanted, chl_quote(quoted, found));
}

static chl_status parse_index(int32_t *out, chl_word text, const char *what) {
  if (chl_parse_int32(out, text.text, text.length) && *out >= 0) return CHL_OK;
  return fail_on_field(what, text);
}

// A lattice's word may be -1, which Kaldi's users give to silence.
static chl_status parse_label(int32_t *out, chl_word text, bool is_word) {
  *out = -1;
  return is_word && chl_word_is(text, "-1") ? CHL_OK : parse_index(out, text, "a label");
}

static chl_status parse_state(int32_t *state, text_reader *reader, chl_word text) {
  CHL_TRY(parse_index(state, text, "a state number"));
  reader->max_state = CHL_MAX(reader->max_state, *state);
  return CHL_OK;
}

// Through double, as in Kaldi, which can differ in the last bit from parsing a float.
static chl_status parse_cost(float *cost, chl_word text) {
  double value = NAN;
  if (!chl_word_is(text, "BadNumber") && !chl_parse_double(&value, text.text, text.length)) {
    return fail_on_field("a cost", text);
  }
  *cost = (float)value;
  return CHL_OK;
}

static chl_status parse_string(int32_t *id, chl_strings *strings, chl_word text) {
  if (text.length == 0) return CHL_OK;
  while (text.text != NULL) {
    int32_t symbol;
    CHL_TRY(parse_index(&symbol, take_until(&text, '_'), "a transition-id"));
    CHL_TRY(chl_vec_push(&strings->symbols, symbol));
  }
  return chl_strings_close(id, strings);
}

// Records the kind of lattice that a line belongs to.
static chl_status settle_kind(text_reader *reader, chl_fst_kind kind) {
  if (reader->kind_line == 0) {
    reader->builder.kind = kind;
    reader->kind_line = reader->num_lines;
  } else if (reader->builder.kind != kind) {
    return chl_fail(CHL_FORMAT, "this is a line of a %s lattice, but line %zu is not",
                    kind == CHL_FST_LATTICE ? "state-level" : "compact", reader->kind_line);
  }
  return CHL_OK;
}

static chl_status parse_weight(chl_weight *weight, text_reader *reader, chl_word text) {
  *weight = CHL_WEIGHT_ONE;
  if (reader->builder.kind == CHL_FST_TROPICAL) {
    CHL_TRY(parse_cost(&weight->graph, text));
    *weight = chl_tropical(weight->graph);
    return CHL_OK;
  }
  chl_word rest = text;
  const chl_word graph = take_until(&rest, ',');
  if (rest.text == NULL) return fail_on_field("a graph cost, a comma and an acoustic cost", text);
  CHL_TRY(parse_cost(&weight->graph, graph));
  CHL_TRY(parse_cost(&weight->acoustic, take_until(&rest, ',')));
  if (rest.text == NULL) return settle_kind(reader, CHL_FST_LATTICE);
  CHL_TRY(settle_kind(reader, CHL_FST_COMPACT_LATTICE));
  return parse_string(&weight->string, &reader->builder.strings, rest);
}

static size_t count_commas(chl_word text) {
  size_t count = 0;
  for (size_t i = 0; i < text.length; i++) count += text.text[i] == ',';
  return count;
}

// An arc's labels and its weight each tell the kind of lattice, so they must agree.
static chl_status check_weight_form(chl_word weight, bool one_label) {
  char quoted[CHL_QUOTE_SIZE];
  const size_t commas = count_commas(weight);
  if (one_label && commas == 1) {
    return chl_fail(CHL_FORMAT,
                    "the weight %s lacks its second comma, or the arc lacks an output label",
                    chl_quote(quoted, weight));
  }
  if (!one_label && commas > 1) {
    return chl_fail(CHL_FORMAT, "the weight %s has a comma too many, or the arc a label too many",
                    chl_quote(quoted, weight));
  }
  return CHL_OK;
}

static chl_status parse_arc(text_reader *reader, int32_t source, const chl_word *fields,
                            int count) {
  const bool one_label = count == 3 || (count == 4 && count_commas(fields[3]) > 0);
  const bool is_lattice = reader->builder.kind != CHL_FST_TROPICAL;
  const int weight_field = one_label ? 3 : 4;
  if (is_lattice) {
    if (count > weight_field) CHL_TRY(check_weight_form(fields[weight_field], one_label));
    CHL_TRY(settle_kind(reader, one_label ? CHL_FST_COMPACT_LATTICE : CHL_FST_LATTICE));
  } else if (one_label) {
    return chl_fail(CHL_FORMAT, "expected an arc with an input and an output label");
  }
  chl_arc arc = {0};
  CHL_TRY(parse_state(&arc.next, reader, fields[1]));
  CHL_TRY(parse_label(&arc.ilabel, fields[2], one_label));
  CHL_TRY(parse_label(&arc.olabel, fields[weight_field - 1], is_lattice));
  if (count > weight_field) CHL_TRY(parse_weight(&arc.weight, reader, fields[weight_field]));
  chl_builder_add_arc(&reader->builder, source, arc);
  return reader->builder.status;
}

// Taken for a space, a lone carriage return would join two lines into one that may well be valid.
static chl_status check_one_line(const chl_chars *line, chl_word first_field) {
  const char *end = line->data + line->size;
  while (chl_is_space(end[-1])) end--;
  if (memchr(first_field.text, '\r', (size_t)(end - first_field.text)) == NULL) return CHL_OK;
  return chl_fail(CHL_FORMAT, "a carriage return inside the line; end lines with LF or CRLF");
}

static chl_status parse_line(text_reader *reader, const chl_word *fields, int count) {
  reader->num_lines++;
  CHL_TRY(check_one_line(&reader->line, fields[0]));
  if (count > MAX_FIELDS) return chl_fail(CHL_FORMAT, "there are over %d fields", MAX_FIELDS);
  int32_t state;
  CHL_TRY(parse_state(&state, reader, fields[0]));
  if (reader->num_lines == 1) reader->builder.start = state;
  if (count > 2) return parse_arc(reader, state, fields, count);
  final_line final = {state, CHL_WEIGHT_ONE};
  if (count == 2) CHL_TRY(parse_weight(&final.weight, reader, fields[1]));
  return chl_vec_push(&reader->finals, final);
}

static chl_status add_states(text_reader *reader) {
  if (reader->num_lines == 0) return CHL_OK;
  const size_t limit = CHL_MIN(FREE_STATES + STATES_PER_LINE * reader->num_lines, INT32_MAX);
  if ((size_t)reader->max_state >= limit) {
    return chl_fail(CHL_FORMAT, "state %d is too high a number for a graph of %zu lines",
                    reader->max_state, reader->num_lines);
  }
  chl_builder_ensure_states(&reader->builder, reader->max_state + 1);
  for (size_t i = 0; i < reader->finals.size; i++) {
    const final_line *final = &reader->finals.data[i];
    chl_builder_set_final(&reader->builder, final->state, final->weight);
  }
  return CHL_OK;
}

static chl_status read_to_blank_line(text_reader *reader, chl_input *in) {
  chl_word fields[MAX_FIELDS];
  const chl_status status = chl_input_read_line(&reader->line, in);
  CHL_TRY(status == CHL_END ? chl_input_ended(in) : status);
  if (split_line(fields, &reader->line) > 0) {
    const bool has_return = memchr(reader->line.data, '\r', reader->line.size) != NULL;
    return chl_fail(CHL_FORMAT, "expected a graph in text, which begins on a new line%s",
                    has_return ? "; a carriage return alone does not end a line" : "");
  }
  for (;;) {
    CHL_TRY(chl_input_read_line(&reader->line, in));
    const int count = split_line(fields, &reader->line);
    if (count == 0) return CHL_END;
    CHL_TRY(
        chl_context(parse_line(reader, fields, count), "line %zu of the graph", reader->num_lines));
  }
}

static chl_status read_to_end(text_reader *reader, chl_input *in) {
  chl_word fields[MAX_FIELDS];
  bool may_be_archive = false;
  for (bool is_first = true;; is_first = false) {
    CHL_TRY(chl_input_read_line(&reader->line, in));
    const int count = split_line(fields, &reader->line);
    if (count == 0) continue;
    if (may_be_archive) {
      return chl_fail(CHL_FORMAT,
                      "the lone number on line 1 may be a key or a final state; name an archive "
                      "with \"ark:\", or begin a graph with an arc");
    }
    may_be_archive = is_first && count == 1;
    CHL_TRY(parse_line(reader, fields, count));
  }
}

// `read_lines` returns CHL_END after the graph's last line.
static chl_status read_graph(chl_fst *fst, chl_input *in, chl_fst_kind kind,
                             chl_status (*read_lines)(text_reader *, chl_input *)) {
  chl_fst_clear(fst);
  text_reader reader = {.builder.kind = kind};
  chl_status status = read_lines(&reader, in);
  if (status == CHL_END) status = add_states(&reader);
  if (status == CHL_OK) status = chl_builder_finish(fst, &reader.builder);
  chl_builder_clear(&reader.builder);
  chl_vec_clear(&reader.line);
  chl_vec_clear(&reader.finals);
  return status;
}

chl_status chl_read_fst_text(chl_fst *fst, chl_input *in, chl_fst_kind kind) {
  return read_graph(fst, in, kind, read_to_blank_line);
}

chl_status chl_read_fst_text_file(chl_fst *fst, chl_input *in, chl_fst_kind kind) {
  return read_graph(fst, in, kind, read_to_end);
}
