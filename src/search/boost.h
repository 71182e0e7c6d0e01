// Words and phrases that earn a bonus. Their words have a small prefix tree of their own, which a
// search walks beside the vocabulary's, so a new list leaves that one alone. Phrases are matched by
// the automaton of Aho and Corasick ("Efficient string matching", 1975), over words.
//
// A bonus is paid in instalments, letter by letter and word by word, so that the beam keeps a
// phrase until it is complete. What was paid for one that breaks off is taken back.
#ifndef CHL_SEARCH_BOOST_H
#define CHL_SEARCH_BOOST_H

#include "search/vocabulary.h"

// For each word of an entry that has no weight of its own.
#define CHL_DEFAULT_BOOST 4.0F
#define CHL_DEFAULT_BOOST_TEXT "4"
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

// A zeroed one is ready for entries.
typedef struct chl_boost {
  const chl_vocabulary *vocabulary;
  chl_intern names;  // The boosted words, numbered as in `words` and in the tree.
  CHL_VEC(chl_boosted_word) words;
  chl_prefix_tree tree;
  chl_floats advances;  // By node: what has been paid towards the words below it.
  float largest_share;
  CHL_VEC(chl_phrase_state) states;
  chl_intern steps;  // Key i is the parent and word of state i + 1.

  chl_tree_entries spellings;
  chl_spellings scratch;
  chl_chars written, recased;
  chl_ints phrase;
  chl_misfits unspelled;
} chl_boost;

// Set `vocabulary`, add the entries, and finish. A weight that is NaN stands for `default_weight`
// times the number of words. A repeated entry takes its last weight.
CHL_MUST_USE chl_status chl_boost_add(chl_boost *boost, const char *phrase, float weight,
                                      float default_weight);
// The same for a line of text, whose last field is the weight if it is a number and not alone.
CHL_MUST_USE chl_status chl_boost_add_line(chl_boost *boost, const char *line,
                                           float default_weight);
// Warns of the entries that cannot be spelled.
CHL_MUST_USE chl_status chl_boost_finish(chl_boost *boost);
void chl_boost_clear(chl_boost *boost);

// Moves `*state` past a word, which may be CHL_NOT_BOOSTED, and returns what that earns.
float chl_boost_step(const chl_boost *boost, int32_t *state, int32_t word);

#endif
