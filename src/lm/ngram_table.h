// The n-grams of an ARPA file under the labels of a symbol table, grouped by history: what Kaldi's
// G.fst and G.carpa are both made from.
//
// Unlike chl_lm it leaves out words that have no label, and drops an n-gram whose history is not
// listed instead of supplying it. Kaldi does both, and its graphs' costs depend on them.
#ifndef CHL_LM_NGRAM_TABLE_H
#define CHL_LM_NGRAM_TABLE_H

#include "io/input.h"
#include "lm/word_labels.h"

enum { CHL_EMPTY_HISTORY = 0, CHL_NO_HISTORY = -1 };

typedef struct {
  int32_t history, label;
  float cost;
  int32_t next;  // The history that follows, or CHL_NO_HISTORY after the end of a sentence.
} chl_labelled_ngram;

typedef struct {
  int32_t backoff;  // Its longest suffix, a lower history; CHL_NO_HISTORY for the empty one.
  float backoff_cost;
} chl_history;

typedef enum {
  CHL_NGRAM_TREE,   // An n-gram of the highest order is followed by CHL_NO_HISTORY.
  CHL_NGRAM_GRAPH,  // It is followed by the history of all but its first word.
} chl_ngram_links;

// A zeroed table is empty.
typedef struct {
  int32_t order;
  CHL_VEC(chl_history) histories;
  CHL_VEC(chl_labelled_ngram)
  ngrams;           // By history, then label. A repeated one keeps its best cost.
  chl_sizes begin;  // History h has ngrams[begin[h], begin[h + 1]).
} chl_ngram_table;

// Replaces `out`. What it leaves out gets one warning for each cause, with a count. A model that
// lacks either sentence mark, or whose words have labels only in the other case, gives CHL_INVALID.
CHL_MUST_USE chl_status chl_ngram_table_read(chl_ngram_table *out, chl_input *in,
                                             const chl_lm_labels *labels, chl_ngram_links links);
// The same from a file. `flags` is 0 or CHL_ALLOW_COMMANDS.
CHL_MUST_USE chl_status chl_ngram_table_read_file(chl_ngram_table *out, const char *rxfilename,
                                                  const chl_lm_labels *labels,
                                                  chl_ngram_links links, uint32_t flags);
void chl_ngram_table_clear(chl_ngram_table *table);

// NULL if the history has no n-gram with that label. A linear search.
const chl_labelled_ngram *chl_ngram_table_find(const chl_ngram_table *table, int32_t history,
                                               int32_t label);

#endif
