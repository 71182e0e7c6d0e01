// Training examples ("egs") and their supervision. Make the objects with objects.h.
//
// A getter lends its pointers until the object changes or is freed. A maker checks and copies what
// it is given, and its output must not be one of its inputs.
#ifndef CHAINLAT_EGS_H
#define CHAINLAT_EGS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "chainlat/status.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct chl_fst chl_fst;
typedef struct chl_supervision chl_supervision;
typedef struct chl_disc_supervision chl_disc_supervision;
typedef struct chl_example chl_example;

// Chain supervision for sequences of one length. Its graphs are acceptors with labels pdf + 1: if
// it is constrained, one acyclic graph through all the sequences, and otherwise one for each.
typedef struct {
  uint32_t size;
  float weight;
  int32_t num_sequences, num_frames, num_pdfs;
  bool constrained;
} chl_supervision_info;

CHL_API CHL_MUST_USE chl_status chl_supervision_get_info(chl_supervision_info *out,
                                                         const chl_supervision *supervision);
// Returns NULL if there is no such graph.
CHL_API const chl_fst *chl_supervision_get_graph(const chl_supervision *supervision, size_t index);
// `graphs` has one item if `info->constrained`, and otherwise one for each sequence.
CHL_API CHL_MUST_USE chl_status chl_supervision_from_graphs(chl_supervision *out,
                                                            const chl_supervision_info *info,
                                                            const chl_fst *const *graphs);

// The members must agree in kind, weight, length and pdfs. Takes time linear in their total size.
CHL_API CHL_MUST_USE chl_status chl_supervision_merge(chl_supervision *out,
                                                      const chl_supervision *const *members,
                                                      size_t count);

// Gives each path of a numerator the cost that it has in the denominator, and drops the paths that
// the denominator lacks, as nnet3-chain-normalize-egs does. Without that the objective can be
// positive. Any number of threads may use one normalizer.
typedef struct chl_numerator_normalizer chl_numerator_normalizer;

// `graph` is a normalisation FST or, if `is_denominator`, the denominator graph to make one from.
CHL_API CHL_MUST_USE chl_status chl_numerator_normalizer_new(chl_numerator_normalizer **out,
                                                             const chl_fst *graph,
                                                             bool is_denominator);
CHL_API void chl_numerator_normalizer_free(chl_numerator_normalizer *normalizer);

// These give CHL_INVALID if no path is left, and CHL_LIMIT beyond two million states. A failure
// leaves `out` empty. The supervision must have one sequence.
CHL_API CHL_MUST_USE chl_status chl_numerator_normalize(chl_fst *out, const chl_fst *numerator,
                                                        const chl_numerator_normalizer *normalizer);
CHL_API CHL_MUST_USE chl_status
chl_supervision_normalize(chl_supervision *out, const chl_supervision *supervision,
                          const chl_numerator_normalizer *normalizer);

// Supervision for MMI, sMBR and MPE. The alignment and lattice run through all the sequences.
typedef struct {
  uint32_t size;
  float weight;
  int32_t num_sequences, num_frames;
  const int32_t *alignment;  // num_sequences * num_frames transition-ids.
  const chl_fst *lattice;
} chl_disc_supervision_info;

CHL_API CHL_MUST_USE chl_status chl_disc_supervision_get_info(
    chl_disc_supervision_info *out, const chl_disc_supervision *supervision);

typedef struct {
  uint32_t size;
  const char *name;  // Usually "input" or "ivector".
  int32_t rows, cols;
  float *features;   // [rows, cols].
  int32_t *indexes;  // [rows, 3]: each row's sequence, its frame, and Kaldi's spare index.
} chl_example_input_info;

typedef struct {
  uint32_t size;
  const char *name;                 // Usually "output".
  int32_t first_frame, frame_step;  // Output frame i lies at input frame first + i * step.
  const chl_supervision *chain;     // One of these two is NULL.
  const chl_disc_supervision *discriminative;
  const float *deriv_weights;  // NULL, or [frames, sequences].
} chl_example_output_info;

// These return CHL_END for an index past the last. The first sets the name and sizes, and fills the
// two arrays unless they are NULL.
CHL_API CHL_MUST_USE chl_status chl_example_get_input(chl_example_input_info *input,
                                                      const chl_example *example, size_t index);
CHL_API CHL_MUST_USE chl_status chl_example_get_output(chl_example_output_info *out,
                                                       const chl_example *example, size_t index);

// Needs at least one input, with both its arrays, and one output. A name is one word, and the
// outputs are all chain or all discriminative. The features are stored uncompressed.
CHL_API CHL_MUST_USE chl_status chl_example_from_parts(
    chl_example *out, const chl_example_input_info *const *inputs, size_t num_inputs,
    const chl_example_output_info *const *outputs, size_t num_outputs);

// Merges examples of one structure into a minibatch, as nnet3-chain-merge-egs does, in time linear
// in their total size.
CHL_API CHL_MUST_USE chl_status chl_example_merge(chl_example *out,
                                                  const chl_example *const *members, size_t count);

#ifdef __cplusplus
}
#endif

#endif
