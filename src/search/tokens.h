// The tokens of a search with no graph, and how a frame's are merged, pruned and recorded.
#ifndef CHL_SEARCH_TOKENS_H
#define CHL_SEARCH_TOKENS_H

#include "chainlat/decoder.h"
#include "search/beam.h"
#include "search/trellis.h"

// Tokens in the same state have the same future, so only the best goes on.
typedef struct {
  int32_t history;           // The LM's state. With no LM, a hash of the last words.
  int32_t node, boost_node;  // In the vocabulary's tree and the boosted words', or CHL_OFF_TREE.
  int32_t phrase;            // The state of the boosted phrases.
  int32_t unit, column;      // The last unit or the blank, and the column that repeats it.
  int32_t letters;           // The letter model's context. With no LM, `spelling_hash`.
  int32_t is_opening;        // A chain model has not yet begun its first word.
} chl_token_state;

typedef struct {
  chl_token_state state;
  float cost;
  float lookahead;      // The part of the cost that stands for the word under way.
  float spelling_cost;  // Of that word's letters so far, should it prove to be unknown.
  uint32_t spelling_hash, words_hash;  // Of those letters, and of all the words before.
  int32_t lineage;                     // Its ancestor at the last checkpoint.
  chl_link link;  // That brought it. For an active token, the next one's start.
} chl_token;

typedef CHL_VEC(chl_token) chl_token_array;

// A link that lost a merge, for the lattice.
typedef struct {
  chl_link link;
  uint32_t spelling_hash;
} chl_losing_link;

// A zeroed set needs its `trellis` before it is started.
typedef struct {
  chl_trellis *trellis;
  float beam, lattice_beam;
  size_t max_active;
  bool sums_alignments;  // Tokens that merge with the same words add their probabilities.

  chl_token_array active;  // The trellis's frontier. The best comes first, and costs 0.
  chl_token_array next;
  float cutoff;  // No dearer token will be kept in `next`.
  float reach;   // How far that lies above the best: the beam, or less while max_active binds.
  chl_token_table table;
  CHL_VEC(chl_losing_link) losers;
  chl_floats costs;
  int32_t since_checkpoint;
  chl_status status;
} chl_token_set;

CHL_MUST_USE chl_status chl_token_set_start(chl_token_set *set, const chl_token *first,
                                            const chl_search_options *options);
void chl_token_set_clear(chl_token_set *set);

// Open the set, offer it the successors of the active tokens, and close it to make them active.
// Closing reports any failure of the offers; it returns CHL_END, and changes nothing, if there were
// none.
CHL_MUST_USE chl_status chl_token_set_open(chl_token_set *set);
CHL_MUST_USE chl_status chl_token_set_close(chl_token_set *set);

// Where to write a token, which must cost less than the cutoff, before offering it.
static inline chl_token *chl_token_set_draft(chl_token_set *set) {
  return &set->next.data[set->next.size];
}

void chl_token_set_offer(chl_token_set *set);

#endif
