// The two kinds of example differ only in their tokens, their supervision, and how they store
// derivative weights: as floats after <DW2>, or as bytes after <DW>.
#include "egs/example_io.h"

#include <float.h>
#include <inttypes.h>

#include "base/macros.h"
#include "io/token.h"

static const struct {
  const char *name, *open, *close, *open_output, *close_output;
} tokens[] = {
    [CHL_CHAIN_EXAMPLE] = {"chain", "<Nnet3ChainEg>", "</Nnet3ChainEg>", "<NnetChainSup>",
                           "</NnetChainSup>"},
    [CHL_DISC_EXAMPLE] = {"discriminative", "<Nnet3DiscriminativeEg>", "</Nnet3DiscriminativeEg>",
                          "<NnetDiscriminativeSup>", "</NnetDiscriminativeSup>"},
};

static chl_status read_name(chl_chars *name, chl_input *in, const char *opening_token) {
  CHL_TRY(chl_expect_token(in, opening_token));
  CHL_TRY(chl_read_token(name, in));
  return chl_example_check_name(name);
}

static chl_status read_input_body(chl_example_input *input, chl_input *in) {
  CHL_TRY(chl_read_indexes(&input->indexes, in));
  CHL_TRY(chl_read_general_matrix(&input->features, in));
  const int64_t num_indexes = chl_indexes_bounds(&input->indexes).rows;
  if (num_indexes == 0 || num_indexes != chl_general_rows(&input->features)) {
    return chl_fail(CHL_INVALID, "there are %" PRId64 " indexes for %d rows of features",
                    num_indexes, chl_general_rows(&input->features));
  }
  return chl_expect_token(in, "</NnetIo>");
}

static chl_status read_input(chl_example_input *input, chl_input *in) {
  CHL_TRY(read_name(&input->name, in, "<NnetIo>"));
  return chl_context(read_input_body(input, in), "input '%s'", input->name.data);
}

// A list of one-byte integers, each 255 times a weight.
static chl_status read_byte_weights(chl_floats *weights, chl_input *in) {
  uint8_t item_size = 0;
  int32_t count = 0;
  CHL_TRY(chl_input_read(in, &item_size, sizeof item_size));
  CHL_TRY(chl_input_read(in, &count, sizeof count));
  if (item_size != 1 || count < 0) {
    return chl_fail(CHL_FORMAT, "expected derivative weights as a list of bytes");
  }
  for (int32_t i = 0; i < count; i++) {
    CHL_TRY(chl_input_require(in, 1));
    const float weight = (float)(1.0 / UINT8_MAX) * (float)*in->next++;
    CHL_TRY(chl_vec_push(weights, weight));
  }
  return CHL_OK;
}

// The oldest chain examples have none.
static chl_status read_deriv_weights(chl_floats *weights, chl_input *in) {
  weights->size = 0;
  if (chl_accept_token(in, "<DW2>")) return chl_read_vector(weights, in);
  if (!chl_accept_token(in, "<DW>")) return CHL_OK;
  return in->binary ? read_byte_weights(weights, in) : chl_read_vector(weights, in);
}

static chl_status check_output(const chl_example_output *output, chl_index_grid found,
                               chl_example_kind kind) {
  const chl_index_grid claimed = chl_example_output_grid(output);
  if (found.num_sequences != claimed.num_sequences || found.num_frames != claimed.num_frames) {
    return chl_fail(
        CHL_INVALID, "the indexes cover %d sequences of %d frames, but the supervision %d of %d",
        found.num_sequences, found.num_frames, claimed.num_sequences, claimed.num_frames);
  }
  const chl_floats *weights = &output->deriv_weights;
  const int32_t num_frames = found.num_sequences * found.num_frames;
  if (weights->size != 0 && weights->size != (size_t)num_frames) {
    return chl_fail(CHL_INVALID, "there are %zu derivative weights for %d frames", weights->size,
                    num_frames);
  }
  const float limit = kind == CHL_DISC_EXAMPLE ? 1 : FLT_MAX;
  for (size_t i = 0; i < weights->size; i++) {
    if (!(weights->data[i] >= 0 && weights->data[i] <= limit)) {
      return chl_fail(CHL_INVALID, "derivative weight %g is out of range",
                      (double)weights->data[i]);
    }
  }
  return CHL_OK;
}

static chl_status read_output_body(chl_example_output *output, chl_input *in,
                                   chl_example_kind kind) {
  chl_index_grid grid;
  CHL_TRY(chl_read_index_grid(&grid, in));
  output->first_t = grid.first_t;
  output->t_step = grid.t_step;
  CHL_TRY(kind == CHL_CHAIN_EXAMPLE ? chl_read_supervision(&output->chain, in)
                                    : chl_read_disc_supervision(&output->disc, in));
  CHL_TRY(read_deriv_weights(&output->deriv_weights, in));
  CHL_TRY(chl_expect_token(in, tokens[kind].close_output));
  return check_output(output, grid, kind);
}

static chl_status read_output(chl_example_output *output, chl_input *in, chl_example_kind kind) {
  CHL_TRY(read_name(&output->name, in, tokens[kind].open_output));
  return chl_context(read_output_body(output, in, kind), "output '%s'", output->name.data);
}

static chl_status read_part_count(size_t *count, chl_input *in, const char *token) {
  int32_t value = 0;
  CHL_TRY(chl_expect_token(in, token));
  CHL_TRY(chl_read_int32(&value, in));
  *count = (size_t)value;
  return value < 1 ? chl_fail(CHL_FORMAT, "%s is %d", token, value) : CHL_OK;
}

static chl_status check_sequences(const chl_example *example) {
  const int32_t count = chl_example_output_grid(&example->outputs.data[0]).num_sequences;
  for (size_t i = 1; i < example->outputs.size; i++) {
    const chl_example_output *output = &example->outputs.data[i];
    if (chl_example_output_grid(output).num_sequences != count) {
      return chl_fail(CHL_INVALID, "output '%s' has %d sequences, but the first output has %d",
                      output->name.data, chl_example_output_grid(output).num_sequences, count);
    }
  }
  for (size_t i = 0; i < example->inputs.size; i++) {
    const chl_index_bounds bounds = chl_indexes_bounds(&example->inputs.data[i].indexes);
    if (bounds.min_n < 0 || bounds.max_n >= count) {
      return chl_fail(CHL_INVALID, "input '%s' has sequences %d to %d, but the outputs 0 to %d",
                      example->inputs.data[i].name.data, bounds.min_n, bounds.max_n, count - 1);
    }
  }
  return CHL_OK;
}

// Parts are added as they arrive, so that a damaged count allocates nothing.
static chl_status read_parts(chl_example *example, chl_input *in) {
  size_t num_inputs = 0, num_outputs = 0;
  CHL_TRY(read_part_count(&num_inputs, in, "<NumInputs>"));
  for (size_t i = 0; i < num_inputs; i++) {
    CHL_TRY(
        chl_example_resize(example, CHL_MAX(example->inputs.size, i + 1), example->outputs.size));
    CHL_TRY(read_input(&example->inputs.data[i], in));
  }
  CHL_TRY(read_part_count(&num_outputs, in, "<NumOutputs>"));
  for (size_t i = 0; i < num_outputs; i++) {
    CHL_TRY(chl_example_resize(example, num_inputs, CHL_MAX(example->outputs.size, i + 1)));
    CHL_TRY(read_output(&example->outputs.data[i], in, example->kind));
  }
  CHL_TRY(chl_example_resize(example, num_inputs, num_outputs));
  CHL_TRY(chl_expect_token(in, tokens[example->kind].close));
  return check_sequences(example);
}

static chl_status read_example(chl_example *example, chl_input *in, chl_example_kind expected,
                               bool take_either) {
  CHL_TRY(chl_read_header(in));
  chl_example_kind kind = expected == CHL_CHAIN_EXAMPLE ? CHL_DISC_EXAMPLE : CHL_CHAIN_EXAMPLE;
  if (!chl_accept_token(in, tokens[kind].open)) {
    kind = expected;
    CHL_TRY(chl_expect_token(in, tokens[kind].open));
  } else if (!take_either) {
    return chl_fail(CHL_FORMAT, "expected a %s example, but this is a %s one",
                    tokens[expected].name, tokens[kind].name);
  }
  if (example->kind != kind) chl_example_clear(example);
  example->kind = kind;
  return read_parts(example, in);
}

static void end_line(chl_output *out) {
  if (!out->binary) chl_output_char(out, '\n');
}

static void write_input(chl_output *out, const chl_example_input *input, size_t *feature_offset) {
  chl_write_token(out, "<NnetIo>");
  chl_write_token(out, input->name.data);
  chl_write_indexes(out, &input->indexes);
  if (feature_offset == NULL) {
    chl_write_general_matrix(out, &input->features);
  } else {
    *feature_offset = out->buffer.size;
  }
  chl_write_token(out, "</NnetIo>");
  end_line(out);
}

void chl_write_deriv_weights(chl_output *out, const chl_floats *weights, chl_example_kind kind) {
  chl_write_token(out, kind == CHL_CHAIN_EXAMPLE ? "<DW2>" : "<DW>");
  if (kind == CHL_CHAIN_EXAMPLE || !out->binary) {
    chl_write_vector(out, weights->data, weights->size);
    return;
  }
  const int32_t count = (int32_t)weights->size;
  chl_output_char(out, 1);
  chl_output_write(out, &count, sizeof count);
  uint8_t *bytes = chl_output_extend(out, weights->size);
  for (size_t i = 0; bytes != NULL && i < weights->size; i++) {
    bytes[i] = (uint8_t)lround(UINT8_MAX * (double)weights->data[i]);
  }
}

static chl_status write_output(chl_output *out, const chl_example_output *output,
                               chl_example_kind kind, bool exact) {
  chl_write_token(out, tokens[kind].open_output);
  chl_write_token(out, output->name.data);
  chl_write_index_grid(out, chl_example_output_grid(output));
  if (kind == CHL_CHAIN_EXAMPLE) {
    CHL_TRY(chl_write_supervision(out, &output->chain));
  } else {
    chl_write_disc_supervision(out, &output->disc);
  }
  chl_write_deriv_weights(out, &output->deriv_weights, exact ? CHL_CHAIN_EXAMPLE : kind);
  chl_write_token(out, tokens[kind].close_output);
  end_line(out);
  return out->status;
}

static void write_part_count(chl_output *out, const char *token, size_t count) {
  chl_write_token(out, token);
  chl_write_int32(out, (int32_t)count);
  end_line(out);
}

chl_status chl_write_example(chl_output *out, const chl_example *example, chl_example_style style) {
  if (example->inputs.size == 0 || example->outputs.size == 0) {
    return chl_fail(CHL_INVALID, "an example needs an input and an output");
  }
  chl_write_header(out);
  chl_write_token(out, tokens[example->kind].open);
  write_part_count(out, "<NumInputs>", example->inputs.size);
  for (size_t i = 0; i < example->inputs.size; i++) {
    size_t *feature_offset = style.feature_offsets == NULL ? NULL : &style.feature_offsets[i];
    write_input(out, &example->inputs.data[i], feature_offset);
  }
  write_part_count(out, "<NumOutputs>", example->outputs.size);
  for (size_t i = 0; i < example->outputs.size; i++) {
    CHL_TRY(write_output(out, &example->outputs.data[i], example->kind, style.exact));
  }
  chl_write_token(out, tokens[example->kind].close);
  return out->status;
}

static chl_status read_chain(void *example, chl_input *in) {
  return read_example(example, in, CHL_CHAIN_EXAMPLE, false);
}

static chl_status read_disc(void *example, chl_input *in) {
  return read_example(example, in, CHL_DISC_EXAMPLE, false);
}

static chl_status read_either(void *example, chl_input *in) {
  return read_example(example, in, CHL_CHAIN_EXAMPLE, true);
}

static chl_status write_record(chl_output *out, const void *example) {
  return chl_write_example(out, example, (chl_example_style){0});
}

static void clear_record(void *example) { chl_example_clear(example); }

#define EXAMPLE_CODEC(name, read) \
  { name, sizeof(chl_example), read, write_record, clear_record, NULL }

const chl_codec chl_chain_example_codec = EXAMPLE_CODEC("chain example", read_chain);
const chl_codec chl_disc_example_codec = EXAMPLE_CODEC("discriminative example", read_disc);
const chl_codec chl_example_codec = EXAMPLE_CODEC("example", read_either);
