// How boosted words and phrases earn their bonus, on the host or on a GPU. Their words have a small
// prefix tree of their own, which a search walks beside the vocabulary's, so a new list leaves that
// one alone. Phrases are matched by the automaton of Aho and Corasick ("Efficient string matching",
// 1975), over words.
//
// A bonus is paid in instalments, letter by letter and word by word, so that the beam keeps a
// phrase until it is complete. What was paid for one that breaks off is taken back.
#ifndef CHL_SEARCH_BOOST_TABLES_H
#define CHL_SEARCH_BOOST_TABLES_H

#include "search/lexicon_tables.h"

// A boosted word costs the LM no more than a unigram of 1e-4.
#define CHL_BOOSTED_WORD_COST 9.2103F

enum { CHL_NO_PHRASE = 0, CHL_NOT_BOOSTED = -1 };

typedef struct {
  int32_t word;    // In the vocabulary, or 0 if it is new.
  bool is_raised;  // CHL_BOOSTED_WORD_COST applies.
  float share;     // The most that it earns in any entry.
} chl_boosted_word;

// A state is the beginning of some entry.
typedef struct {
  int32_t parent, word, depth;
  bool is_leaf;      // No entry goes on from it.
  int32_t fallback;  // Its longest proper suffix that is a state and no leaf.
  float bonus;       // Of the entries that end here, its suffixes among them.
  float advance;     // What has been paid towards longer entries.
} chl_phrase_state;

// Zeroed if nothing is boosted.
typedef struct {
  chl_tree_tables tree;
  const float *advances;  // By node: what has been paid towards the words below it.
  const chl_boosted_word *words;
  const chl_phrase_state *states;
  const int32_t *slots;  // A hash table of the states, by parent and word. CHL_NO_PHRASE is free.
  uint32_t slot_mask;
  float largest_share;
} chl_boost_tables;

// The slot of the state that `word` leads to from `parent`, or the free one where it belongs.
CHL_PORTABLE uint32_t chl_phrase_slot(const chl_boost_tables *boost, int32_t parent, int32_t word) {
  const uint32_t hash = ((uint32_t)parent * 0x85ebca6bU + (uint32_t)word) * 0x9e3779b1U;
  for (uint32_t slot = hash ^ hash >> 15;; slot++) {
    const int32_t found = boost->slots[slot & boost->slot_mask];
    const chl_phrase_state *state = &boost->states[found];
    if (found == CHL_NO_PHRASE || (state->parent == parent && state->word == word)) {
      return slot & boost->slot_mask;
    }
  }
}

CHL_PORTABLE int32_t chl_follow_phrase(const chl_boost_tables *boost, int32_t state, int32_t word) {
  if (word == CHL_NOT_BOOSTED) return CHL_NO_PHRASE;
  for (;; state = boost->states[state].fallback) {
    const int32_t found = boost->slots[chl_phrase_slot(boost, state, word)];
    if (found != CHL_NO_PHRASE || state == CHL_NO_PHRASE) return found;
  }
}

// Moves `*state` past a word, which may be CHL_NOT_BOOSTED, and returns what that earns.
CHL_PORTABLE float chl_boost_step(const chl_boost_tables *boost, int32_t *state, int32_t word) {
  const chl_phrase_state *from = &boost->states[*state];
  *state = chl_follow_phrase(boost, *state, word);
  const chl_phrase_state *to = &boost->states[*state];
  const float earned = to->bonus + to->advance - from->advance;
  // A leaf is as good as its fallback, where tokens can merge.
  if (to->is_leaf) *state = to->fallback;
  return earned;
}

#endif
