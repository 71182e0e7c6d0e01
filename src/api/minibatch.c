// Features are gathered straight into their place, and numerators are packed one by one, so no
// merged example is ever built. A frame shift is only an offset in that gathering.
#include "api/minibatch.h"

#include <inttypes.h>

#include "base/intern.h"
#include "base/log.h"
#include "base/macros.h"
#include "disc/merge.h"
#include "egs/edit.h"

static chl_status check_structure(const chl_example *example) {
  const chl_example_input *input = chl_example_find_input(example, "input");
  const chl_example_input *ivector = chl_example_find_input(example, "ivector");
  if (input == NULL || example->inputs.size != (ivector != NULL ? 2 : 1) ||
      example->outputs.size != 1) {
    return chl_fail(CHL_UNSUPPORTED,
                    "the loader takes examples with one output, an input named 'input', and "
                    "at most another named 'ivector'");
  }
  if (chl_example_output_grid(example->outputs.data).num_sequences != 1) {
    return chl_fail(CHL_INVALID, "the example is merged; the loader does its own merging");
  }
  if (input->indexes.size != 1) {
    return chl_fail(CHL_UNSUPPORTED, "the rows of 'input' are not consecutive frames");
  }
  if (ivector != NULL && chl_general_rows(&ivector->features) != 1) {
    return chl_fail(CHL_UNSUPPORTED, "'ivector' has more than one row");
  }
  return CHL_OK;
}

// `spare` is what the example holds beyond the reach of every frame shift.
static int64_t choose_context(int32_t wanted, int64_t spare) {
  return wanted == CHL_STORED_CONTEXT ? CHL_MAX(spare, 0) : wanted;
}

static chl_status set_shape(chl_minibatch *out, chl_minibatch_store *store,
                            const chl_example *example, const chl_loader_config *config) {
  CHL_TRY(check_structure(example));
  const chl_example_input *input = chl_example_find_input(example, "input");
  const chl_example_input *ivector = chl_example_find_input(example, "ivector");
  const chl_index_grid grid = chl_example_output_grid(example->outputs.data);
  const chl_example_context stored = chl_example_context_of(input, example->outputs.data);
  const int32_t reach = config->frame_shift ? grid.t_step / 2 : 0;
  const int64_t left = choose_context(config->left_context, stored.left - reach);
  const int64_t right = choose_context(config->right_context, stored.right - reach);
  const int64_t span = (int64_t)(grid.num_frames - 1) * grid.t_step + 1;

  // Repeating edge frames is for context; it must not make up the frames that are supervised.
  if (stored.left <= -span || stored.right <= -span ||
      span > (int64_t)chl_general_rows(&input->features) + grid.t_step ||
      left + span + right > INT32_MAX) {
    return chl_fail(CHL_INVALID, "the input frames do not cover the output frames");
  }
  const bool lacks_context = left + reach > stored.left || right + reach > stored.right;
  if (lacks_context && config->epoch == 0 && !store->has_warned) {
    store->has_warned = true;
    chl_warn("%s has context (%" PRId64 ", %" PRId64 ") where (%" PRId64 ", %" PRId64
             ") is needed: edge frames are repeated, here and in other such examples",
             out->keys[0], stored.left, stored.right, left + reach, right + reach);
  }
  out->num_frames = grid.num_frames;
  out->frame_step = grid.t_step;
  out->left_context = (int32_t)left;
  out->right_context = (int32_t)right;
  out->input_frames = (int32_t)(left + span + right);
  out->feature_dim = chl_general_cols(&input->features);
  out->ivector_dim = ivector != NULL ? chl_general_cols(&ivector->features) : 0;
  return CHL_OK;
}

// As Kaldi's --frame-shift: a positive shift gives each output frame earlier features.
static int32_t shift_of(const char *key, int32_t frame_step, const chl_loader_config *config) {
  if (!config->frame_shift || frame_step < 2) return 0;
  const uint64_t step = (uint64_t)frame_step;
  const uint64_t phase = chl_hash(key, strlen(key)) % step + config->seed % step;
  return (int32_t)((phase + config->epoch % step) % step) - frame_step / 2;
}

static chl_status gather_features(float *to, chl_matrix *stored, const chl_minibatch *shape,
                                  const chl_example *example, int32_t shift) {
  const chl_example_input *input = chl_example_find_input(example, "input");
  CHL_TRY(chl_general_expand(stored, &input->features));
  const int64_t first =
      chl_example_context_of(input, example->outputs.data).left - shape->left_context - shift;
  for (int64_t row = first, end = first + shape->input_frames; row < end;) {
    const int64_t nearest = CHL_MIN(CHL_MAX(row, 0), stored->rows - 1);
    const int64_t rows = nearest == row ? CHL_MIN(end, stored->rows) - row : 1;
    const size_t floats = (size_t)rows * (size_t)stored->cols;
    memcpy(to, chl_matrix_row(stored, (int32_t)nearest), floats * sizeof *to);
    to += floats;
    row += rows;
  }
  return CHL_OK;
}

static size_t floats_in_sequence(const chl_minibatch *shape) {
  return (size_t)shape->input_frames * (size_t)shape->feature_dim;
}

chl_status chl_minibatch_features(float *out, chl_minibatch_store *store,
                                  const chl_minibatch *shape, const chl_example_group *group,
                                  const chl_loader_config *config) {
  for (size_t i = 0; i < group->count; i++, out += floats_in_sequence(shape)) {
    const int32_t shift = shift_of(group->keys[i], shape->frame_step, config);
    CHL_TRY(chl_context(gather_features(out, &store->stored, shape, group->examples[i], shift),
                        "%s", group->keys[i]));
  }
  return CHL_OK;
}

// The caller is about to allocate for the features, so a shape that is not credible must fail now.
static chl_status check_features(const chl_minibatch *shape, chl_minibatch_store *store,
                                 const chl_example_group *group) {
  const size_t floats = floats_in_sequence(shape);
  if (floats == 0 || floats > SIZE_MAX / sizeof(float) / group->count) {
    return chl_fail(CHL_INVALID, "the features are empty or too large");
  }
  return chl_general_expand(&store->stored,
                            &chl_example_find_input(group->examples[0], "input")->features);
}

static chl_status gather_ivectors(chl_minibatch *out, chl_minibatch_store *store,
                                  const chl_example_group *group) {
  const size_t dim = (size_t)out->ivector_dim;
  if (dim == 0) return CHL_OK;
  CHL_TRY(chl_vec_resize(&store->ivectors, group->count * dim));
  for (size_t i = 0; i < group->count; i++) {
    chl_general_expand_to(store->ivectors.data + i * dim, dim,
                          &chl_example_find_input(group->examples[i], "ivector")->features);
  }
  out->ivectors = store->ivectors.data;
  return CHL_OK;
}

static const float *deriv_weights_of(const chl_example *example, const chl_loader_config *config) {
  const chl_floats *weights = &example->outputs.data->deriv_weights;
  return config->apply_deriv_weights && weights->size > 0 ? weights->data : NULL;
}

static chl_status pack_numerators(chl_minibatch *out, chl_minibatch_store *store,
                                  const chl_example_group *group, const chl_loader_config *config) {
  out->num_pdfs = group->examples[0]->outputs.data->chain.label_dim;
  if (store->numerators == NULL || store->num_pdfs != out->num_pdfs) {
    chl_batch_free(store->numerators);
    store->numerators = NULL;
    store->num_pdfs = out->num_pdfs;
    CHL_TRY(chl_batch_new(&store->numerators, out->num_pdfs));
  }
  chl_batch_reset(store->numerators);
  for (size_t i = 0; i < group->count; i++) {
    const chl_example *example = group->examples[i];
    CHL_TRY(chl_context(chl_batch_add_supervision(store->numerators, &example->outputs.data->chain,
                                                  deriv_weights_of(example, config)),
                        "%s", group->keys[i]));
  }
  CHL_TRY(chl_batch_pack(&out->packed, &out->packed_size, store->numerators));
  out->shape = chl_batch_get_shape(store->numerators);
  return CHL_OK;
}

static chl_status gather_deriv_weights(chl_minibatch *out, chl_minibatch_store *store,
                                       const chl_example_group *group,
                                       const chl_loader_config *config) {
  const size_t frames = (size_t)out->num_frames;
  CHL_TRY(chl_vec_resize(&store->deriv_weights, group->count * frames));
  for (size_t i = 0; i < group->count; i++) {
    const float *weights = deriv_weights_of(group->examples[i], config);
    if (weights != NULL) out->deriv_weights = store->deriv_weights.data;
    for (size_t frame = 0; frame < frames; frame++) {
      store->deriv_weights.data[i * frames + frame] = weights != NULL ? weights[frame] : 1;
    }
  }
  return CHL_OK;
}

static chl_status merge_lattices(chl_minibatch *out, chl_minibatch_store *store,
                                 const chl_example_group *group) {
  CHL_TRY(chl_vec_resize(&store->members, group->count));
  for (size_t i = 0; i < group->count; i++) {
    store->members.data[i] = &group->examples[i]->outputs.data->disc;
  }
  size_t culprit = 0;
  out->discriminative = &store->merged;
  return chl_context(
      chl_merge_disc_supervisions(&store->merged, &culprit, store->members.data, group->count),
      "%s", group->keys[culprit]);
}

chl_status chl_minibatch_make(chl_minibatch *out, chl_minibatch_store *store,
                              const chl_example_group *group, const chl_loader_config *config) {
  *out = (chl_minibatch){.size = out->size,
                         .step = out->step,
                         .num_sequences = (int32_t)group->count,
                         .keys = group->keys};
  const chl_example *first = group->examples[0];
  CHL_TRY(chl_context(set_shape(out, store, first, config), "%s", group->keys[0]));
  CHL_TRY(chl_context(check_features(out, store, group), "%s", group->keys[0]));
  CHL_TRY(gather_ivectors(out, store, group));
  if (first->kind == CHL_CHAIN_EXAMPLE) return pack_numerators(out, store, group, config);
  CHL_TRY(gather_deriv_weights(out, store, group, config));
  return merge_lattices(out, store, group);
}

void chl_minibatch_store_clear(chl_minibatch_store *store) {
  chl_vec_clear(&store->ivectors);
  chl_vec_clear(&store->deriv_weights);
  chl_matrix_clear(&store->stored);
  chl_batch_free(store->numerators);
  chl_vec_clear(&store->members);
  chl_disc_supervision_clear(&store->merged);
  *store = (chl_minibatch_store){0};
}
