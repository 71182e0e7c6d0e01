// Aligning to a graph of transition-ids, such as compile-train-graphs makes.
#ifndef CHL_ALIGN_COMPILED_H
#define CHL_ALIGN_COMPILED_H

#include "fst/fst.h"
#include "hmm/transition_model.h"
#include "search/outputs.h"

// Kaldi's, with its meanings.
typedef struct {
  float acoustic_scale, transition_scale, self_loop_scale;
  float beam, retry_beam;  // The second is 0 for no second try.
  // Lets paths run on past the end of the graph and round again, where they cannot finish. If one
  // of those pushes the others out of the beam, the transcript is probably too short.
  bool careful;
} chl_compiled_options;

typedef struct {
  chl_ints transition_ids;  // One for each frame.
  double score;             // The scaled outputs, less the costs of the graph and its transitions.
  bool was_retried;
} chl_compiled_alignment;

// The graph must not have the transitions' costs yet. Fails with CHL_INVALID if no path is found.
CHL_MUST_USE chl_status chl_align_compiled(chl_compiled_alignment *out, const chl_fst *graph,
                                           const chl_transition_model *model, chl_outputs outputs,
                                           const chl_compiled_options *options);

#endif
