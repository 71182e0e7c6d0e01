// Which Viterbi searches a transcript gets.
#ifndef CHL_ALIGN_TEXT_SEARCH_H
#define CHL_ALIGN_TEXT_SEARCH_H

#include "align/text_graph.h"
#include "align/viterbi.h"

// Always finds a path. `opening` is the cost of each gap. Matches that look like chance are then
// left out of the runs, though not of the cost.
CHL_MUST_USE chl_status chl_search_with_gaps(chl_viterbi_path *out, const chl_text_graph *text,
                                             const chl_align_costs *costs, double opening);

// Finds a path through every word, or fails with CHL_INVALID. It is the best of all up to some
// minutes of speech. Beyond that it is the best near the path with gaps, for which `opening` is.
// Ties go as with `orders_ties`.
CHL_MUST_USE chl_status chl_search_without_gaps(chl_viterbi_path *out, const chl_text_graph *text,
                                                const chl_align_costs *costs, double opening);

#endif
