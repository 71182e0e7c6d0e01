#include "egs/merge.h"

#include <stdlib.h>

#include "chain/merge.h"
#include "disc/merge.h"
#include "egs/structure.h"
#include "prof/range.h"

typedef struct {
  chl_output first, other;  // Structures.
  CHL_VEC(const chl_example_input *) inputs;
  CHL_VEC(const chl_supervision *) chain;
  CHL_VEC(const chl_disc_supervision *) disc;
} scratch;

static chl_status check_structures(scratch *s, const chl_example_group *batch) {
  if (batch->count == 0 || batch->examples[0]->outputs.size == 0) {
    return chl_fail(CHL_INVALID, "there is no example to merge");
  }
  if (chl_example_size(batch->examples[0]) > (int64_t)(INT32_MAX / batch->count)) {
    return chl_fail(CHL_LIMIT, "a minibatch cannot have more than %d rows", INT32_MAX);
  }
  CHL_TRY(chl_describe_structure(&s->first, batch->examples[0]));
  for (size_t i = 1; i < batch->count; i++) {
    CHL_TRY(chl_describe_structure(&s->other, batch->examples[i]));
    const chl_bytes *a = &s->first.buffer, *b = &s->other.buffer;
    if (a->size != b->size || memcmp(a->data, b->data, a->size) != 0) {
      return chl_fail(
          CHL_INVALID,
          "example %s: its names, frames, dimensions, kind or weight are not those of %s",
          batch->keys[i], batch->keys[0]);
    }
  }
  return CHL_OK;
}

static int by_name(const void *a, const void *b) {
  return strcmp((*(const chl_example_input *const *)a)->name.data,
                (*(const chl_example_input *const *)b)->name.data);
}

static chl_status order_inputs(chl_sizes *sources, scratch *s, const chl_example *example) {
  sources->size = 0;
  for (size_t i = 0; i < example->inputs.size; i++) {
    CHL_TRY(chl_vec_push(&s->inputs, &example->inputs.data[i]));
  }
  if (s->inputs.size > 1) {
    qsort((void *)s->inputs.data, s->inputs.size, sizeof(const chl_example_input *), by_name);
  }
  for (size_t i = 0; i < s->inputs.size; i++) {
    const chl_example_input *input = s->inputs.data[i];
    if (i > 0 && strcmp(input->name.data, s->inputs.data[i - 1]->name.data) == 0) {
      return chl_fail(CHL_INVALID, "two inputs are named '%s'", input->name.data);
    }
    CHL_TRY(chl_vec_push(sources, (size_t)(input - example->inputs.data)));
  }
  return CHL_OK;
}

// Every member has the indexes of `model`, in its `num_sequences` sequences.
static chl_status merge_indexes(chl_example_input *out, const chl_example_input *model,
                                size_t count, int32_t num_sequences) {
  CHL_TRY(chl_example_set_name(&out->name, model->name.data));
  for (size_t i = 0; i < count; i++) {
    for (size_t k = 0; k < model->indexes.size; k++) {
      chl_index_run run = model->indexes.data[k];
      run.n += (int32_t)i * num_sequences;
      CHL_TRY(chl_indexes_add(&out->indexes, run));
    }
  }
  return CHL_OK;
}

// A member without weights counts as having ones, if another has any.
static chl_status merge_deriv_weights(chl_floats *out, const chl_example_group *batch,
                                      size_t output) {
  bool any = false;
  for (size_t i = 0; i < batch->count; i++) {
    any |= batch->examples[i]->outputs.data[output].deriv_weights.size > 0;
  }
  if (!any) return CHL_OK;
  const chl_index_grid grid = chl_example_output_grid(&batch->examples[0]->outputs.data[output]);
  const size_t width = (size_t)grid.num_sequences, num_frames = (size_t)grid.num_frames;
  CHL_TRY(chl_vec_resize(out, num_frames * width * batch->count));
  for (size_t i = 0; i < batch->count; i++) {
    const chl_floats *weights = &batch->examples[i]->outputs.data[output].deriv_weights;
    for (size_t t = 0; t < num_frames; t++) {
      float *row = out->data + (t * batch->count + i) * width;
      for (size_t n = 0; n < width; n++) {
        row[n] = weights->size == 0 ? 1 : weights->data[t * width + n];
      }
    }
  }
  return CHL_OK;
}

static chl_status merge_output(chl_example_output *out, scratch *s, const chl_example_group *batch,
                               size_t output) {
  const chl_example_output *model = &batch->examples[0]->outputs.data[output];
  CHL_TRY(chl_example_set_name(&out->name, model->name.data));
  out->first_t = model->first_t;
  out->t_step = model->t_step;
  CHL_TRY(merge_deriv_weights(&out->deriv_weights, batch, output));
  CHL_TRY(chl_vec_resize(&s->chain, batch->count));
  CHL_TRY(chl_vec_resize(&s->disc, batch->count));
  for (size_t i = 0; i < batch->count; i++) {
    s->chain.data[i] = &batch->examples[i]->outputs.data[output].chain;
    s->disc.data[i] = &batch->examples[i]->outputs.data[output].disc;
  }
  size_t culprit = 0;
  const chl_status status =
      batch->examples[0]->kind == CHL_CHAIN_EXAMPLE
          ? chl_merge_borrowing(&out->chain, &culprit, s->chain.data, batch->count)
          : chl_merge_disc_supervisions(&out->disc, &culprit, s->disc.data, batch->count);
  return chl_context(status, "example %s, in the minibatch that %s begins: output '%s'",
                     batch->keys[culprit], batch->keys[0], model->name.data);
}

static chl_status merge_parts(chl_example *out, chl_sizes *sources, scratch *s,
                              const chl_example_group *batch) {
  CHL_TRY(check_structures(s, batch));
  const chl_example *model = batch->examples[0];
  CHL_TRY(chl_context(order_inputs(sources, s, model), "example %s", batch->keys[0]));
  out->kind = model->kind;
  CHL_TRY(chl_example_resize(out, model->inputs.size, model->outputs.size));
  const int32_t num_sequences = chl_example_output_grid(&model->outputs.data[0]).num_sequences;
  for (size_t i = 0; i < out->inputs.size; i++) {
    CHL_TRY(merge_indexes(&out->inputs.data[i], s->inputs.data[i], batch->count, num_sequences));
  }
  for (size_t i = 0; i < out->outputs.size; i++) {
    CHL_TRY(merge_output(&out->outputs.data[i], s, batch, i));
  }
  return CHL_OK;
}

chl_status chl_merge_without_features(chl_example *out, chl_sizes *sources,
                                      const chl_example_group *batch) {
  CHL_BLOCK_RANGE("merge");
  chl_example_clear(out);
  scratch s = {0};
  const chl_status status = merge_parts(out, sources, &s, batch);
  if (status != CHL_OK) chl_example_clear(out);
  chl_vec_clear(&s.first.buffer);
  chl_vec_clear(&s.other.buffer);
  chl_vec_clear(&s.inputs);
  chl_vec_clear(&s.chain);
  chl_vec_clear(&s.disc);
  return status;
}

static chl_status stack_features(chl_general_matrix *out, const chl_example_group *batch,
                                 size_t input) {
  CHL_BLOCK_RANGE("stack features");
  const chl_general_matrix **parts =
      (const chl_general_matrix **)chl_alloc(batch->count, sizeof(const chl_general_matrix *));
  if (parts == NULL) return CHL_NOMEM;
  for (size_t i = 0; i < batch->count; i++) {
    parts[i] = &batch->examples[i]->inputs.data[input].features;
  }
  const chl_status status = chl_general_stack(out, parts, batch->count);
  chl_free((void *)parts);
  return status;
}

static chl_status merge(chl_example *out, chl_sizes *sources, const chl_example_group *batch,
                        bool compress) {
  CHL_TRY(chl_merge_without_features(out, sources, batch));
  for (size_t i = 0; i < out->outputs.size; i++) {
    CHL_TRY(chl_supervision_own_graphs(&out->outputs.data[i].chain));
  }
  for (size_t i = 0; i < sources->size; i++) {
    chl_example_input *input = &out->inputs.data[i];
    CHL_TRY(stack_features(&input->features, batch, sources->data[i]));
    if (!compress) continue;
    CHL_TRY(chl_context(chl_general_compress(&input->features, CHL_COMPRESS_AUTOMATIC),
                        "the minibatch that %s begins: input '%s'", batch->keys[0],
                        input->name.data));
  }
  return CHL_OK;
}

chl_status chl_merge_examples(chl_example *out, const chl_example_group *batch, bool compress) {
  chl_sizes sources = {0};
  const chl_status status = merge(out, &sources, batch, compress);
  if (status != CHL_OK) chl_example_clear(out);
  chl_vec_clear(&sources);
  return status;
}
