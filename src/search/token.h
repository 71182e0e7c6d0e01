// A hypothesis of a search with no graph, and the rules by which the host and kernels merge and
// prune them.
#ifndef CHL_SEARCH_TOKEN_H
#define CHL_SEARCH_TOKEN_H

#include <math.h>
#include <stdbool.h>

#include "gpu/portable.h"
#include "search/link.h"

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

// These read field by field: on a processor, a wider load of fields just written would stall.
CHL_PORTABLE uint64_t chl_token_key(const chl_token_state *state) {
  const uint32_t place = (uint32_t)state->node * 0x85ebca6bU + (uint32_t)state->column;
  const uint32_t rest = (uint32_t)state->boost_node * 0xc2b2ae35U + (uint32_t)state->letters;
  return ((uint64_t)(uint32_t)state->history << 32 | place) + rest * 0x27d4eb2f165667c5U;
}

CHL_PORTABLE bool chl_are_same_state(const chl_token_state *a, const chl_token_state *b) {
  return ((a->history ^ b->history) | (a->node ^ b->node) | (a->boost_node ^ b->boost_node) |
          (a->phrase ^ b->phrase) | (a->unit ^ b->unit) | (a->column ^ b->column) |
          (a->letters ^ b->letters) | (a->is_opening ^ b->is_opening)) == 0;
}

// If two tokens that met have the same words, adds the loser's probability to the winner's. The
// gain goes on the winner's link, so the lattice's best path stays the same as the search's.
CHL_PORTABLE void chl_sum_alignments(chl_token *winner, const chl_token *loser) {
  const float negligible_gap = 17;  // A float cannot add a probability so much smaller.
  const float gap = loser->cost - winner->cost;
  if (winner->words_hash != loser->words_hash || winner->spelling_hash != loser->spelling_hash ||
      !(gap < negligible_gap)) {
    return;
  }
  const float gain = logf(1 + expf(-gap));
  winner->cost -= gain;
  winner->link.acoustic -= gain;
}

// In a long silence nothing decides between the last words, and their paths would grow apart for
// ever. So tokens must descend from the same one as the best, at the checkpoint before last.
enum { CHL_CHECKPOINT_INTERVAL = 3000 };

// What the pruning carries from frame to frame.
typedef struct {
  float reach;  // How far above the best so far a token is still tried: the beam, or less.
  int32_t since_checkpoint;
} chl_token_pruning;

// The reach after a frame. `span` is that of the costs kept if max_active bound them, and else the
// reach before.
CHL_PORTABLE float chl_next_reach(float beam, float span) { return fminf(beam, span + 1); }

#endif
