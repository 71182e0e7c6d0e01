// An n-gram model as a graph, Kaldi's G.fst: a state for each history, an arc for each n-gram, and
// an arc from each history to the one that it backs off to.
#ifndef CHL_LM_GRAMMAR_H
#define CHL_LM_GRAMMAR_H

#include "fst/fst.h"
#include "lm/ngram_table.h"

// Replaces `out` with the graph of a table of CHL_NGRAM_GRAPH, sorted by input label. A history
// that can only back off gets no state.
//
// Back-off arcs read `labels->reserved` and write nothing. If that is a disambiguation symbol, the
// sentence marks become the start and the final costs; if it is epsilon, they are words.
CHL_MUST_USE chl_status chl_make_grammar(chl_fst *out, const chl_ngram_table *table,
                                         const chl_lm_labels *labels);

#endif
