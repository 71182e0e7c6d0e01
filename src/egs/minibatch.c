// The record is written in two steps. The first builds everything except the features and takes all
// the memory that is needed. The second can fail only if the file does, so it may flush as it goes
// and a refused minibatch still leaves no trace.
#include "egs/minibatch.h"

#include "base/macros.h"
#include "egs/example_io.h"
#include "io/token.h"

// Small enough to stay in the cache between being expanded and being written.
enum { CHUNK_SIZE = 1 << 17, MAX_MATRIX_HEADER = 32 };

typedef struct {
  chl_example merged;
  chl_sizes sources, feature_offsets;  // For each input of `merged`.
  chl_output frame;                    // The record without its features.
  chl_floats values;                   // One member's features.
} scratch;

// A failure stays in the output's status.
static void send(chl_output *out, const void *bytes, size_t size) {
  for (size_t done = 0; done < size && out->status == CHL_OK; done += CHUNK_SIZE) {
    chl_output_write(out, (const uint8_t *)bytes + done, CHL_MIN(size - done, (size_t)CHUNK_SIZE));
    if (out->buffer.size >= CHUNK_SIZE && chl_output_flush(out) != CHL_OK) return;
  }
}

static size_t count_values(const chl_general_matrix *matrix) {
  return (size_t)chl_general_rows(matrix) * (size_t)chl_general_cols(matrix);
}

static void send_features(chl_output *out, float *values, const chl_example_group *batch,
                          size_t input) {
  const chl_general_matrix *model = &batch->examples[0]->inputs.data[input].features;
  chl_write_token(out, "FM");
  chl_write_int32(out, chl_general_rows(model) * (int32_t)batch->count);
  chl_write_int32(out, chl_general_cols(model));
  for (size_t i = 0; i < batch->count; i++) {
    chl_general_expand_to(values, (size_t)chl_general_cols(model),
                          &batch->examples[i]->inputs.data[input].features);
    send(out, values, count_values(model) * sizeof *values);
  }
}

static chl_status prepare(chl_output *out, scratch *s, const chl_example_group *batch) {
  CHL_TRY(chl_merge_without_features(&s->merged, &s->sources, batch));
  CHL_TRY(chl_vec_resize(&s->feature_offsets, s->sources.size));
  s->frame.binary = true;
  CHL_TRY(chl_write_example(&s->frame, &s->merged,
                            (chl_example_style){.feature_offsets = s->feature_offsets.data}));
  for (size_t i = 0; i < s->sources.size; i++) {
    CHL_TRY(
        chl_vec_reserve(&s->values, count_values(&batch->examples[0]->inputs.data[i].features)));
  }
  const size_t held = CHL_MAX(out->buffer.size, (size_t)CHUNK_SIZE);
  return chl_vec_reserve(&out->buffer, held + MAX_MATRIX_HEADER + CHUNK_SIZE);
}

static chl_status write_streamed(chl_output *out, scratch *s, const chl_example_group *batch) {
  CHL_TRY(prepare(out, s, batch));
  size_t sent = 0;
  for (size_t i = 0; i < s->sources.size; i++) {
    send(out, s->frame.buffer.data + sent, s->feature_offsets.data[i] - sent);
    send_features(out, s->values.data, batch, s->sources.data[i]);
    sent = s->feature_offsets.data[i];
  }
  send(out, s->frame.buffer.data + sent, s->frame.buffer.size - sent);
  // A failure of the file is for the commit to report: what was flushed cannot be taken back.
  return out->status == CHL_NOMEM ? CHL_NOMEM : CHL_OK;
}

static chl_status write_whole(chl_output *out, scratch *s, const chl_pending_merge *minibatch) {
  CHL_TRY(chl_merge_examples(&s->merged, &minibatch->batch, minibatch->compress));
  return chl_example_codec.write(out, &s->merged);
}

// One member that is not sparse makes the merged features dense.
static bool will_be_dense(const chl_pending_merge *minibatch) {
  if (minibatch->compress || minibatch->batch.count == 0) return false;
  const chl_example *first = minibatch->batch.examples[0];
  for (size_t i = 0; i < first->inputs.size; i++) {
    if (first->inputs.data[i].features.kind == CHL_MATRIX_SPARSE) return false;
  }
  return true;
}

static chl_status write_minibatch(chl_output *out, const void *object) {
  const chl_pending_merge *minibatch = object;
  scratch s = {0};
  const chl_status status = out->binary && will_be_dense(minibatch)
                                ? write_streamed(out, &s, &minibatch->batch)
                                : write_whole(out, &s, minibatch);
  chl_example_clear(&s.merged);
  chl_vec_clear(&s.sources);
  chl_vec_clear(&s.feature_offsets);
  chl_vec_clear(&s.frame.buffer);
  chl_vec_clear(&s.values);
  return status;
}

const chl_codec chl_minibatch_codec = {
    .name = "minibatch", .size = sizeof(chl_pending_merge), .write = write_minibatch};
