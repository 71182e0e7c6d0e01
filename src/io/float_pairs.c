#include "io/float_pairs.h"

#include "io/text.h"
#include "io/token.h"

static chl_status append_pair(chl_floats *pairs, chl_input *in) {
  for (int i = 0; i < 2; i++) {
    if (!in->binary && chl_skip_blanks(in) == '\n') return chl_unexpected(in, "a pair of numbers");
    float value;
    CHL_TRY(chl_read_float(&value, in));
    CHL_TRY(chl_vec_push(pairs, value));
  }
  return CHL_OK;
}

static chl_status read_pairs(void *object, chl_input *in) {
  chl_floats *pairs = object;
  pairs->size = 0;
  CHL_TRY(chl_read_header(in));
  int32_t count = 0;
  if (in->binary) CHL_TRY(chl_read_count(&count, in));
  while (in->binary ? count-- > 0 : !chl_accept_line_end(in)) {
    if (!in->binary && pairs->size > 0) CHL_TRY(chl_expect_char(in, ';'));
    CHL_TRY(append_pair(pairs, in));
  }
  return CHL_OK;
}

static chl_status write_pairs(chl_output *out, const void *object) {
  const chl_floats *pairs = object;
  chl_write_header(out);
  if (out->binary) chl_write_int32(out, (int32_t)(pairs->size / 2));
  for (size_t i = 0; i + 1 < pairs->size; i += 2) {
    if (!out->binary && i > 0) chl_output_text(out, "; ");
    chl_write_float(out, pairs->data[i]);
    chl_write_float(out, pairs->data[i + 1]);
  }
  if (!out->binary) chl_output_char(out, '\n');
  return CHL_OK;
}

static void clear_pairs(void *object) { chl_vec_clear((chl_floats *)object); }

const chl_codec chl_float_pairs_codec = {
    "pairs of numbers", sizeof(chl_floats), read_pairs, write_pairs, clear_pairs, NULL,
};
