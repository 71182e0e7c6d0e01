#include "egs/edit.h"

#include "base/macros.h"

static chl_status move_frames(int32_t *first, int64_t span, int64_t shift) {
  if (*first + shift < INT32_MIN || *first + span + shift > INT32_MAX) {
    return chl_fail(CHL_INVALID, "the shift moves frame %d out of range", *first);
  }
  *first = (int32_t)(*first + shift);
  return CHL_OK;
}

// From the first frame to the last.
static int64_t output_span(const chl_example_output *output) {
  return (int64_t)(chl_example_output_grid(output).num_frames - 1) * output->t_step;
}

chl_status chl_example_shift(chl_example *example, int32_t shift) {
  for (size_t i = 0; i < example->inputs.size; i++) {
    chl_example_input *input = &example->inputs.data[i];
    if (strcmp(input->name.data, "ivector") == 0) continue;
    for (size_t k = 0; k < input->indexes.size; k++) {
      chl_index_run *run = &input->indexes.data[k];
      CHL_TRY(move_frames(&run->t, run->count - 1, shift));
    }
  }
  for (size_t i = 0; i < example->outputs.size; i++) {
    chl_example_output *output = &example->outputs.data[i];
    const int64_t steps = (int64_t)floor(0.5 + (double)shift / output->t_step);
    CHL_TRY(move_frames(&output->first_t, output_span(output), steps * output->t_step));
  }
  return CHL_OK;
}

chl_example_context chl_example_context_of(const chl_example_input *input,
                                           const chl_example_output *output) {
  const chl_index_bounds bounds = chl_indexes_bounds(&input->indexes);
  return (chl_example_context){(int64_t)output->first_t - bounds.min_t,
                               bounds.max_t - (output->first_t + output_span(output))};
}

// What is kept of an input: a piece of the features for each run of indexes.
typedef struct {
  chl_indexes indexes;
  CHL_VEC(chl_general_matrix) pieces;
  CHL_VEC(const chl_general_matrix *) parts;
} kept_rows;

static chl_status keep_frames(chl_example_input *input, kept_rows *kept, int64_t min_t,
                              int64_t max_t) {
  CHL_TRY(chl_general_decompress(&input->features));
  CHL_TRY(chl_vec_resize_zeroed(&kept->pieces, input->indexes.size));
  int32_t row = 0;
  for (size_t i = 0; i < input->indexes.size; row += input->indexes.data[i++].count) {
    const chl_index_run run = input->indexes.data[i];
    const int64_t first = CHL_MAX(min_t, run.t), last = CHL_MIN(max_t, chl_index_run_last(run));
    if (first > last) continue;
    const chl_index_run part = {run.n, (int32_t)first, run.x, (int32_t)(last - first + 1)};
    CHL_TRY(chl_indexes_add(&kept->indexes, part));
    CHL_TRY(chl_general_extract_rows(&kept->pieces.data[i], &input->features,
                                     row + (part.t - run.t), part.count));
    CHL_TRY(chl_vec_push(&kept->parts, &kept->pieces.data[i]));
  }
  if (kept->parts.size == 0) return chl_fail(CHL_INVALID, "that context leaves no input frames");
  CHL_SWAP(input->indexes, kept->indexes);
  return chl_general_stack(&input->features, kept->parts.data, kept->parts.size);
}

chl_status chl_example_limit_context(chl_example_context *found, chl_example *example,
                                     chl_example_context limit) {
  chl_example_input *input = chl_example_find_input(example, "input");
  const chl_example_output *output = chl_example_find_output(example, "output");
  if (input == NULL || output == NULL) {
    return chl_fail(CHL_INVALID, "limiting context needs an input 'input' and an output 'output'");
  }
  if (chl_example_output_grid(output).num_sequences > 1) {
    return chl_fail(CHL_INVALID, "cannot limit the context of a merged example");
  }
  *found = chl_example_context_of(input, output);
  const int64_t left = limit.left == CHL_ANY_CONTEXT ? found->left : limit.left;
  const int64_t right = limit.right == CHL_ANY_CONTEXT ? found->right : limit.right;
  if (left >= found->left && right >= found->right) return CHL_OK;

  kept_rows kept = {0};
  const chl_status status = keep_frames(input, &kept, output->first_t - left,
                                        output->first_t + output_span(output) + right);
  for (size_t i = 0; i < kept.pieces.size; i++) chl_general_clear(&kept.pieces.data[i]);
  chl_vec_clear(&kept.pieces);
  chl_vec_clear(&kept.parts);
  chl_vec_clear(&kept.indexes);
  return status;
}
