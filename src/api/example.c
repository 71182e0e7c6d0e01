// Examples from and to a caller's arrays, and merging them.
#include <stdio.h>

#include "api/object.h"
#include "base/number.h"
#include "chainlat/egs.h"
#include "egs/merge.h"

enum { INDEX_WIDTH = 3 };

static void expand_indexes(int32_t *out, const chl_indexes *indexes) {
  for (size_t i = 0; i < indexes->size; i++) {
    const chl_index_run run = indexes->data[i];
    for (int32_t row = 0; row < run.count; row++, out += INDEX_WIDTH) {
      out[0] = run.n;
      out[1] = run.t + row;
      out[2] = run.x;
    }
  }
}

chl_status chl_example_get_input(chl_example_input_info *input, const chl_example *example,
                                 size_t index) {
  CHL_TRY(chl_check_size(input));
  if (index >= example->inputs.size) return CHL_END;
  const chl_example_input *part = &example->inputs.data[index];
  input->name = part->name.data;
  input->rows = chl_general_rows(&part->features);
  input->cols = chl_general_cols(&part->features);
  if (input->features != NULL) {
    chl_general_expand_to(input->features, (size_t)input->cols, &part->features);
  }
  if (input->indexes != NULL) expand_indexes(input->indexes, &part->indexes);
  return CHL_OK;
}

chl_status chl_example_get_output(chl_example_output_info *out, const chl_example *example,
                                  size_t index) {
  CHL_TRY(chl_check_size(out));
  if (index >= example->outputs.size) return CHL_END;
  const chl_example_output *part = &example->outputs.data[index];
  out->name = part->name.data;
  out->first_frame = part->first_t;
  out->frame_step = part->t_step;
  out->chain = example->kind == CHL_CHAIN_EXAMPLE ? &part->chain : NULL;
  out->discriminative = example->kind == CHL_DISC_EXAMPLE ? &part->disc : NULL;
  out->deriv_weights = part->deriv_weights.size > 0 ? part->deriv_weights.data : NULL;
  return CHL_OK;
}

static chl_status set_input(chl_example_input *part, const chl_example_input_info *input) {
  CHL_TRY(chl_example_set_name(&part->name, input->name));
  const chl_array features = {input->features, input->rows, input->cols};
  CHL_TRY(chl_array_set(&part->features.full, CHL_TYPE_MATRIX, &features));
  for (int32_t row = 0; row < input->rows; row++) {
    const int32_t *index = input->indexes + (size_t)row * INDEX_WIDTH;
    CHL_TRY(chl_indexes_add(&part->indexes, (chl_index_run){index[0], index[1], index[2], 1}));
  }
  return CHL_OK;
}

static chl_status set_output(chl_example_output *part, chl_example_kind kind,
                             const chl_example_output_info *output) {
  CHL_TRY(chl_example_set_name(&part->name, output->name));
  if ((output->chain != NULL) != (kind == CHL_CHAIN_EXAMPLE) ||
      (output->discriminative != NULL) != (kind == CHL_DISC_EXAMPLE)) {
    return chl_fail(CHL_INVALID, "each output needs one supervision, and all the same kind");
  }
  CHL_TRY(kind == CHL_CHAIN_EXAMPLE
              ? chl_supervision_copy(&part->chain, output->chain)
              : chl_object_copy(&part->disc, CHL_TYPE_DISC_SUPERVISION, output->discriminative));
  part->first_t = output->first_frame;
  part->t_step = output->frame_step;
  const chl_index_grid grid = chl_example_output_grid(part);
  if (grid.t_step < 1 || grid.first_t + (int64_t)grid.num_frames * grid.t_step > INT32_MAX) {
    return chl_fail(CHL_INVALID, "%d frames from %d in steps of %d are out of range",
                    grid.num_frames, grid.first_t, grid.t_step);
  }
  if (output->deriv_weights == NULL) return CHL_OK;
  return chl_vec_assign(&part->deriv_weights, output->deriv_weights,
                        (size_t)grid.num_sequences * (size_t)grid.num_frames);
}

static chl_status set_parts(chl_example *draft, const chl_example_input_info *const *inputs,
                            const chl_example_output_info *const *outputs) {
  for (size_t i = 0; i < draft->inputs.size; i++) {
    CHL_TRY(chl_check_size(inputs[i]));
    CHL_TRY(
        chl_context(set_input(&draft->inputs.data[i], inputs[i]), "input '%s'", inputs[i]->name));
  }
  for (size_t i = 0; i < draft->outputs.size; i++) {
    CHL_TRY(chl_check_size(outputs[i]));
    if (i == 0) draft->kind = outputs[i]->chain != NULL ? CHL_CHAIN_EXAMPLE : CHL_DISC_EXAMPLE;
    CHL_TRY(chl_context(set_output(&draft->outputs.data[i], draft->kind, outputs[i]), "output '%s'",
                        outputs[i]->name));
  }
  return CHL_OK;
}

chl_status chl_example_from_parts(chl_example *out, const chl_example_input_info *const *inputs,
                                  size_t num_inputs, const chl_example_output_info *const *outputs,
                                  size_t num_outputs) {
  chl_example draft = {0};
  chl_status status = chl_example_resize(&draft, num_inputs, num_outputs);
  if (status == CHL_OK) status = set_parts(&draft, inputs, outputs);
  if (status == CHL_OK) status = chl_object_copy(out, CHL_TYPE_EXAMPLE, &draft);
  chl_example_clear(&draft);
  return status;
}

// Messages name a member by its key, so each gets its position as one.
static chl_status merge(chl_example *out, chl_arena *arena, const chl_example *const *members,
                        size_t count) {
  const char **keys = chl_arena_array(arena, const char *, count);
  char *text = chl_arena_alloc(arena, count, CHL_NUMBER_SIZE);
  CHL_TRY(arena->status);
  for (size_t i = 0; i < count; i++, text += CHL_NUMBER_SIZE) {
    if (members[i]->outputs.size == 0) return chl_fail(CHL_INVALID, "member %zu is empty", i);
    snprintf(text, CHL_NUMBER_SIZE, "member %zu", i);
    keys[i] = text;
  }
  return chl_merge_examples(out, &(chl_example_group){members, keys, count}, false);
}

chl_status chl_example_merge(chl_example *out, const chl_example *const *members, size_t count) {
  if (count == 0) return chl_fail(CHL_INVALID, "there is nothing to merge");
  chl_arena arena = {0};
  const chl_status status = merge(out, &arena, members, count);
  chl_arena_clear(&arena);
  return status;
}
