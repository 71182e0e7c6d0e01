#include "egs/structure.h"

#include "base/macros.h"

chl_status chl_describe_structure(chl_output *out, const chl_example *example) {
  out->buffer.size = 0;
  const size_t counts[] = {example->kind, example->inputs.size, example->outputs.size};
  chl_output_write(out, counts, sizeof counts);
  for (size_t i = 0; i < example->inputs.size; i++) {
    const chl_example_input *input = &example->inputs.data[i];
    const size_t shape[] = {(size_t)chl_general_cols(&input->features), input->indexes.size};
    chl_output_write(out, input->name.data, input->name.size + 1);
    chl_output_write(out, shape, sizeof shape);
    chl_output_write(out, input->indexes.data, input->indexes.size * sizeof(chl_index_run));
  }
  for (size_t i = 0; i < example->outputs.size; i++) {
    const chl_example_output *output = &example->outputs.data[i];
    const chl_index_grid grid = chl_example_output_grid(output);
    const float weight = chl_example_output_weight(output);
    chl_output_write(out, output->name.data, output->name.size + 1);
    chl_output_write(out, &grid, sizeof grid);
    chl_output_write(out, &weight, sizeof weight);
    chl_output_char(out, (char)chl_supervision_is_constrained(&output->chain));
  }
  return out->status;
}

int64_t chl_example_size(const chl_example *example) {
  int64_t size = 0;
  for (size_t i = 0; i < example->inputs.size; i++) {
    const int64_t rows = chl_general_rows(&example->inputs.data[i].features);
    size = CHL_MAX(size, rows);
  }
  for (size_t i = 0; i < example->outputs.size; i++) {
    const chl_index_grid grid = chl_example_output_grid(&example->outputs.data[i]);
    size = CHL_MAX(size, (int64_t)grid.num_sequences * grid.num_frames);
  }
  return size;
}
