// Turns tables of unmerged examples into minibatches for one epoch: it shuffles, groups by length,
// shifts frames, decompresses the features and packs the supervision.
//
// Each step is one group of examples, cut into equal parts for the ranks. Every loader of a job
// forms the same groups, and unpacks only its own parts. So ranks need not talk to get disjoint
// examples, equal shapes and the same number of steps, and a step's contents do not depend on
// `first_step` or `step_stride`. To form the groups a loader reads all the tables or, given
// `index_folder`, only their indexes.
#ifndef CHAINLAT_LOADER_H
#define CHAINLAT_LOADER_H

#include <stdbool.h>

#include "chainlat/loss.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct chl_disc_supervision chl_disc_supervision;
typedef struct chl_loader chl_loader;

// As much context as the examples hold, less what frame shifts need.
enum { CHL_STORED_CONTEXT = -1 };

typedef struct {
  uint32_t size;
  uint32_t flags;  // 0 or CHL_ALLOW_COMMANDS.
  const char *const *rspecifiers;
  size_t num_rspecifiers;
  // For each rank, as Kaldi's --minibatch-size: "1:64", or "150=128,64/300=64,32".
  const char *minibatch_size;
  // Examples held for shuffling. With 0, they and the tables stay in order.
  size_t shuffle_buffer;
  uint64_t seed, epoch;
  // Input frames before the first output frame and after the last, or CHL_STORED_CONTEXT. Where an
  // example has too few, its edge frame is repeated, and epoch 0 logs its first such case.
  int32_t left_context, right_context;
  int32_t rank, num_ranks;          // 0 ranks means one.
  int64_t first_step, step_stride;  // The steps to give; a stride of 0 means one.
  // Moves each example's features by up to half the subsampling factor. An example meets every
  // shift in that many successive epochs.
  bool frame_shift;
  bool apply_deriv_weights;
  // NULL, or where to keep indexes of the tables. The minibatches are the same, but a loader reads
  // only its own examples. Missing indexes are made first; loaders that share the folder share that
  // work. Examples must lie in plain archives, with no pipe or gzip.
  const char *index_folder;
} chl_loader_config;

typedef struct {
  uint32_t size;
  int64_t step;
  int32_t num_sequences, num_frames, frame_step;
  int32_t left_context, right_context;
  int32_t input_frames;  // left_context + (num_frames - 1) * frame_step + 1 + right_context.
  int32_t feature_dim, ivector_dim;
  const char *const *keys;
  const float *ivectors;  // [num_sequences, ivector_dim], or NULL.
  // For chain examples, what chl_loss_call needs.
  int32_t num_pdfs;
  chl_batch_shape shape;
  const void *packed;
  size_t packed_size;
  // For discriminative examples.
  const chl_disc_supervision *discriminative;
  const float *deriv_weights;  // [num_sequences, num_frames], or NULL.
} chl_minibatch;

// Copies the config and its strings. Tables are opened as they are reached.
CHL_API CHL_MUST_USE chl_status chl_loader_new(chl_loader **out, const chl_loader_config *config);
CHL_API void chl_loader_free(chl_loader *loader);

// Lends the next minibatch until the next call, or returns CHL_END. Examples must have an input
// "input", may have a one-row "ivector", and have one output. After a failure, only free the
// loader.
CHL_API CHL_MUST_USE chl_status chl_loader_next(chl_minibatch *out, chl_loader *loader);

// Writes that minibatch's features, [num_sequences, input_frames, feature_dim]. They are most of
// its bytes, so they are decompressed straight into the caller's memory, which may be pinned or
// shared.
CHL_API CHL_MUST_USE chl_status chl_loader_get_features(float *out, chl_loader *loader);

#ifdef __cplusplus
}
#endif

#endif
