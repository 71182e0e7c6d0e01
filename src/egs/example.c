#include "egs/example.h"

#include "chain/counts.h"
#include "io/text.h"

static void clear_input(chl_example_input *input) {
  chl_vec_clear(&input->name);
  chl_vec_clear(&input->indexes);
  chl_general_clear(&input->features);
}

static void clear_output(chl_example_output *output) {
  chl_vec_clear(&output->name);
  chl_supervision_clear(&output->chain);
  chl_disc_supervision_clear(&output->disc);
  chl_vec_clear(&output->deriv_weights);
}

static void shrink(chl_example *example, size_t num_inputs, size_t num_outputs) {
  while (example->inputs.size > num_inputs) {
    clear_input(&example->inputs.data[--example->inputs.size]);
  }
  while (example->outputs.size > num_outputs) {
    clear_output(&example->outputs.data[--example->outputs.size]);
  }
}

chl_status chl_example_resize(chl_example *example, size_t num_inputs, size_t num_outputs) {
  shrink(example, num_inputs, num_outputs);
  CHL_TRY(chl_vec_resize_zeroed(&example->inputs, num_inputs));
  return chl_vec_resize_zeroed(&example->outputs, num_outputs);
}

void chl_example_clear(chl_example *example) {
  shrink(example, 0, 0);
  chl_vec_clear(&example->inputs);
  chl_vec_clear(&example->outputs);
  *example = (chl_example){0};
}

chl_status chl_example_check_name(const chl_chars *name) {
  if (name->size > 0 && name->size < CHL_MAX_WORD &&
      strcspn(name->data, " \t\n\v\f\r") == name->size) {
    return CHL_OK;
  }
  return chl_fail(CHL_INVALID, "a name must be one word of under %d bytes, none of them zero",
                  CHL_MAX_WORD);
}

chl_status chl_example_set_name(chl_chars *name, const char *text) {
  CHL_TRY(chl_vec_assign(name, text, strlen(text) + 1));
  name->size--;
  return chl_example_check_name(name);
}

chl_example_input *chl_example_find_input(const chl_example *example, const char *name) {
  for (size_t i = 0; i < example->inputs.size; i++) {
    if (strcmp(example->inputs.data[i].name.data, name) == 0) return &example->inputs.data[i];
  }
  return NULL;
}

chl_example_output *chl_example_find_output(const chl_example *example, const char *name) {
  for (size_t i = 0; i < example->outputs.size; i++) {
    if (strcmp(example->outputs.data[i].name.data, name) == 0) return &example->outputs.data[i];
  }
  return NULL;
}

static chl_counts counts_of(const chl_example_output *output) {
  return output->disc.num_sequences > 0 ? CHL_COUNTS_OF(&output->disc)
                                        : CHL_COUNTS_OF(&output->chain);
}

chl_index_grid chl_example_output_grid(const chl_example_output *output) {
  const chl_counts counts = counts_of(output);
  return (chl_index_grid){counts.num_sequences, counts.frames_per_sequence, output->first_t,
                          output->t_step};
}

float chl_example_output_weight(const chl_example_output *output) {
  return counts_of(output).weight;
}
