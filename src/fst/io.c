#include "fst/io.h"

#include "io/guess.h"
#include "io/text.h"
#include "io/token.h"

// A record that is a graph has no Kaldi header, so it gets the default precision of a C++ stream.
enum { RECORD_DIGITS = 6 };

chl_status chl_read_fst(chl_fst *fst, chl_input *in, chl_fst_kind kind) {
  if (!in->binary) return chl_read_fst_text(fst, in, kind);
  CHL_TRY(chl_read_fst_binary(fst, in));
  const bool wants_tropical = kind == CHL_FST_TROPICAL;
  if ((fst->kind == CHL_FST_TROPICAL) == wants_tropical) return CHL_OK;
  chl_fst_clear(fst);
  return chl_fail(CHL_FORMAT, wants_tropical ? "expected an FST with standard arcs, not a lattice"
                                             : "expected a lattice, not an FST with standard arcs");
}

chl_status chl_read_fst_record(chl_fst *fst, chl_input *in, chl_fst_kind kind) {
  const int first = chl_input_peek(in);
  const bool is_text = chl_is_space(first) || chl_is_digit(first);
  in->binary = !is_text && (first < ' ' || first > '~');
  if (!is_text && first != CHL_FST_FIRST_BYTE) {
    chl_fst_clear(fst);
    return chl_unexpected(in, "a graph, in text or in OpenFst's binary format");
  }
  if (is_text && in->holds_one_object) return chl_read_fst_text_file(fst, in, kind);
  return chl_read_fst(fst, in, kind);
}

static void write_in_mode(chl_output *out, const chl_fst *fst, int digits) {
  if (out->binary) {
    chl_write_fst_binary(out, fst);
  } else {
    chl_write_fst_text(out, fst, digits);
  }
}

void chl_write_fst(chl_output *out, const chl_fst *fst) {
  write_in_mode(out, fst, CHL_TEXT_DIGITS);
}

void chl_write_fst_record(chl_output *out, const chl_fst *fst) {
  write_in_mode(out, fst, RECORD_DIGITS);
}

static chl_status read_tropical(void *fst, chl_input *in) {
  return chl_read_fst_record(fst, in, CHL_FST_TROPICAL);
}

static chl_status write_tropical(chl_output *out, const void *fst) {
  chl_write_fst_record(out, fst);
  return out->status;
}

static void clear_graph(void *fst) { chl_fst_clear(fst); }

const chl_codec chl_fst_codec = {
    .name = "FST",
    .size = sizeof(chl_fst),
    .read = read_tropical,
    .write = write_tropical,
    .clear = clear_graph,
};
