#include "egs/summary.h"

#include "egs/edit.h"
#include "egs/example_io.h"

static void observe(chl_spread *spread, double value) {
  if (spread->count == 0 || value < spread->min) spread->min = value;
  if (spread->count == 0 || value > spread->max) spread->max = value;
  spread->sum += value;
  spread->count++;
}

// Returns how many bytes were written to the scratch output, and empties it.
static size_t take_size(chl_egs_summary *summary) {
  const size_t size = summary->scratch.buffer.size;
  summary->scratch.buffer.size = 0;
  return size;
}

static chl_status add_length(chl_egs_summary *summary, chl_index_grid grid) {
  CHL_TRY(chl_tally_length(&summary->lengths, grid.num_frames, grid.num_sequences));
  summary->frames += (int64_t)grid.num_sequences * grid.num_frames;
  observe(&summary->sequences, grid.num_sequences);
  return CHL_OK;
}

static chl_status add_input(chl_egs_summary *summary, const chl_example_input *input,
                            const chl_example_output *first_output) {
  int32_t id = 0;
  CHL_TRY(chl_intern_add(&id, &summary->input_names, input->name.data, input->name.size));
  CHL_TRY(chl_vec_resize_zeroed(&summary->inputs, (size_t)chl_intern_count(&summary->input_names)));
  chl_input_summary *entry = &summary->inputs.data[id];
  const chl_index_grid grid = chl_example_output_grid(first_output);
  const double rows = (double)chl_general_rows(&input->features) / grid.num_sequences;
  observe(&entry->dim, chl_general_cols(&input->features));
  observe(&entry->rows, rows);
  // Context means nothing for an input, such as an i-vector, that has one row for the whole chunk.
  if (rows >= grid.num_frames) {
    const chl_example_context context = chl_example_context_of(input, first_output);
    observe(&entry->left_context, (double)context.left);
    observe(&entry->right_context, (double)context.right);
  }
  entry->by_storage[input->features.kind]++;

  chl_write_indexes(&summary->scratch, &input->indexes);
  summary->bytes.indexes += take_size(summary);
  chl_write_general_matrix(&summary->scratch, &input->features);
  summary->bytes.features += take_size(summary);
  return CHL_OK;
}

static chl_supervision_kind kind_of(const chl_supervision *supervision) {
  if (chl_supervision_is_constrained(supervision)) return CHL_CONSTRAINED;
  if (supervision->alignment_pdfs.size > 0) return CHL_UNCONSTRAINED;
  return supervision->num_sequences == 1 ? CHL_END_TO_END : CHL_UNCONSTRAINED_OR_END_TO_END;
}

static void add_graphs(chl_output_summary *entry, const chl_fst *graphs, size_t count,
                       int32_t num_sequences) {
  double states = 0, arcs = 0;
  for (size_t i = 0; i < count; i++) {
    states += graphs[i].num_states;
    arcs += (double)chl_fst_num_arcs(&graphs[i]);
  }
  observe(&entry->states, states / num_sequences);
  observe(&entry->arcs, arcs / num_sequences);
}

static chl_status add_supervision(chl_output_summary *entry, chl_output *scratch,
                                  const chl_example_output *output, chl_example_kind kind) {
  if (kind == CHL_DISC_EXAMPLE) {
    entry->by_kind[CHL_DISCRIMINATIVE]++;
    add_graphs(entry, &output->disc.lattice, 1, output->disc.num_sequences);
    chl_write_disc_supervision(scratch, &output->disc);
    return CHL_OK;
  }
  const chl_supervision *chain = &output->chain;
  entry->by_kind[kind_of(chain)]++;
  observe(&entry->label_dim, chain->label_dim);
  if (chl_supervision_is_constrained(chain)) {
    add_graphs(entry, &chain->fst, 1, chain->num_sequences);
  } else {
    add_graphs(entry, chain->sequence_fsts.data, chain->sequence_fsts.size, chain->num_sequences);
  }
  return chl_write_supervision(scratch, chain);
}

static chl_status add_output(chl_egs_summary *summary, const chl_example_output *output,
                             chl_example_kind kind) {
  int32_t id = 0;
  CHL_TRY(chl_intern_add(&id, &summary->output_names, output->name.data, output->name.size));
  CHL_TRY(
      chl_vec_resize_zeroed(&summary->outputs, (size_t)chl_intern_count(&summary->output_names)));
  chl_output_summary *entry = &summary->outputs.data[id];
  entry->with_deriv_weights += output->deriv_weights.size > 0;
  observe(&entry->frame_step, output->t_step);
  observe(&entry->weight, chl_example_output_weight(output));

  CHL_TRY(add_supervision(entry, &summary->scratch, output, kind));
  summary->bytes.supervision += take_size(summary);
  chl_write_index_grid(&summary->scratch, chl_example_output_grid(output));
  summary->bytes.indexes += take_size(summary);
  chl_write_deriv_weights(&summary->scratch, &output->deriv_weights, kind);
  summary->bytes.deriv_weights += take_size(summary);
  return CHL_OK;
}

chl_status chl_egs_summary_add(chl_egs_summary *summary, const char *key,
                               const chl_example *example) {
  summary->scratch.binary = true;
  CHL_TRY(chl_example_codec.write(&summary->scratch, example));
  summary->bytes.total += strlen(key) + 1 + take_size(summary);
  CHL_TRY(add_length(summary, chl_example_output_grid(&example->outputs.data[0])));
  for (size_t i = 0; i < example->inputs.size; i++) {
    CHL_TRY(add_input(summary, &example->inputs.data[i], &example->outputs.data[0]));
  }
  for (size_t i = 0; i < example->outputs.size; i++) {
    CHL_TRY(add_output(summary, &example->outputs.data[i], example->kind));
  }
  return summary->scratch.status;
}

void chl_egs_summary_clear(chl_egs_summary *summary) {
  chl_vec_clear(&summary->lengths);
  chl_intern_clear(&summary->input_names);
  chl_intern_clear(&summary->output_names);
  chl_vec_clear(&summary->inputs);
  chl_vec_clear(&summary->outputs);
  chl_vec_clear(&summary->scratch.buffer);
  *summary = (chl_egs_summary){0};
}
