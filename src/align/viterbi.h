// The Viterbi search of forced alignment, by token passing (Young, Russell and Thornton, 1989).
// Time is frames times tokens; memory is linear in the frames and the graph.
#ifndef CHL_ALIGN_VITERBI_H
#define CHL_ALIGN_VITERBI_H

#include "align/frame_costs.h"
#include "align/traceback.h"

typedef struct {
  int32_t first, last;
} chl_word_range;

typedef struct {
  int32_t min_active, max_active;  // Tokens after each frame, whatever the beam.
  double gap_opening;  // 0 for no gaps. They have bounds of their own, in place of the rest.
  double beam;         // A token is dropped if it costs this much more than the best one,
  double ceiling;      // or more than this.
  // Optional: the words that a path may be at after 0, 1... and all of the frames.
  const chl_word_range *corridor;
  // Of two paths that tie, keep the one that comes from, or ends in, the lower state. The result is
  // then the same in any order of work, as on a GPU. Otherwise the first is kept, as in Kaldi.
  bool orders_ties;
} chl_viterbi_options;

typedef struct {
  chl_label_runs runs;
  double cost;  // Infinite if no final state was reached.
  // The least cost of a token that the beam dropped. If no arc's cost is negative and there are no
  // gaps, a path that costs less than this is the best of all.
  double least_dropped;
} chl_viterbi_path;

// Replaces `out`. Fails with CHL_INVALID if a cycle of epsilons has a negative cost.
CHL_MUST_USE chl_status chl_viterbi(chl_viterbi_path *out, const chl_align_graph *graph,
                                    const chl_align_costs *costs,
                                    const chl_viterbi_options *options);

#endif
