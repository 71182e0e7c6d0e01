// The text form that read_text.c describes, as Kaldi prints it.
#include "fst/io.h"

static void write_cost(chl_output *out, float cost, int digits) {
  if (isnan(cost)) {
    chl_output_text(out, "BadNumber");
  } else if (isinf(cost)) {
    chl_output_text(out, cost > 0 ? "Infinity" : "-Infinity");
  } else {
    chl_output_real(out, cost, digits);
  }
}

static void write_weight(chl_output *out, const chl_fst *fst, chl_weight weight, int digits) {
  write_cost(out, weight.graph, digits);
  if (fst->kind == CHL_FST_TROPICAL) return;
  chl_output_char(out, ',');
  write_cost(out, weight.acoustic, digits);
  if (fst->kind == CHL_FST_LATTICE) return;
  chl_output_char(out, ',');
  const chl_span string = chl_strings_get(&fst->strings, weight.string);
  for (size_t i = 0; i < string.size; i++) {
    if (i > 0) chl_output_char(out, '_');
    chl_output_int(out, string.data[i]);
  }
}

static void end_line(chl_output *out, const chl_fst *fst, chl_weight weight, int digits) {
  if (!chl_weight_is_one(weight)) {
    chl_output_char(out, '\t');
    write_weight(out, fst, weight, digits);
  }
  chl_output_char(out, '\n');
}

static void write_field(chl_output *out, int32_t value) {
  chl_output_char(out, '\t');
  chl_output_int(out, value);
}

// A state with no arcs gets a line even if it is not final, so that it is not lost.
static void write_state(chl_output *out, const chl_fst *fst, int32_t state, int digits) {
  const chl_arc *begin = chl_arcs_begin(fst, state), *end = chl_arcs_end(fst, state);
  for (const chl_arc *arc = begin; arc != end; arc++) {
    chl_output_int(out, state);
    write_field(out, arc->next);
    write_field(out, arc->ilabel);
    if (fst->kind != CHL_FST_COMPACT_LATTICE) write_field(out, arc->olabel);
    end_line(out, fst, arc->weight, digits);
  }
  if (begin == end || chl_fst_is_final(fst, state)) {
    chl_output_int(out, state);
    end_line(out, fst, fst->final[state], digits);
  }
}

void chl_write_fst_text(chl_output *out, const chl_fst *fst, int digits) {
  chl_output_char(out, '\n');
  if (!chl_fst_is_empty(fst)) {
    write_state(out, fst, fst->start, digits);
    for (int32_t s = 0; s < fst->num_states; s++) {
      if (s != fst->start) write_state(out, fst, s, digits);
    }
  }
  chl_output_char(out, '\n');
}
