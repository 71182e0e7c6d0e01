// What a search with no graph reads, as plain arrays that may lie on the host or on a GPU.
#ifndef CHL_SEARCH_LEXICON_TABLES_H
#define CHL_SEARCH_LEXICON_TABLES_H

#include <stdbool.h>

#include "lang/column_pair.h"
#include "lm/automaton.h"

enum { CHL_TREE_ROOT = 0, CHL_OFF_TREE = -1 };

typedef struct {
  int32_t symbol;  // That leads here. Those of a node's children increase.
  int32_t first_child, first_word;
  float lookahead;  // The least that a word here or below is expected to cost.
} chl_tree_node;

typedef struct {
  int32_t word;
  float cost;  // Of this pronunciation.
} chl_tree_word;

// Nodes are in breadth-first order. A node's children and words end where the next node's begin.
typedef struct {
  const chl_tree_node *nodes;
  const chl_tree_word *words;
} chl_tree_tables;

// Returns CHL_OFF_TREE if no word goes on so.
CHL_PORTABLE int32_t chl_tree_child(const chl_tree_node *nodes, int32_t node, int32_t symbol) {
  int32_t low = nodes[node].first_child, count = nodes[node + 1].first_child - low;
  if (count == 0) return CHL_OFF_TREE;
  while (count > 1) {
    const int32_t half = count / 2;
    low += nodes[low + half].symbol <= symbol ? half : 0;
    count -= half;
  }
  return nodes[low].symbol == symbol ? low : CHL_OFF_TREE;
}

// Bytes share classes if there are more of them than this. Class 0 is the edge of a word.
enum { CHL_LETTER_CLASSES = 32 };

// See letter_model.h.
typedef struct {
  const uint8_t *classes;  // By byte.
  const float *costs;      // By the classes of three bytes, oldest first.
} chl_letter_tables;

// The cost of the next byte, or of the word's end if that is 0. It advances `context`, which is 0
// at the start of a word.
CHL_PORTABLE float chl_letter_cost(const chl_letter_tables *model, int32_t *context, uint8_t byte) {
  const int32_t trigram = *context * CHL_LETTER_CLASSES + model->classes[byte];
  *context = trigram & (CHL_LETTER_CLASSES * CHL_LETTER_CLASSES - 1);
  return model->costs[trigram];
}

typedef struct {
  int32_t text;      // Where its bytes begin in `texts`, if words are spelled. A zero ends them.
  bool parts_words;  // It is the separator, or a piece that begins a word.
  bool is_tried;     // False for the blank, and for tokens that spell nothing.
} chl_search_unit;

typedef struct {
  chl_tree_tables tree;
  int32_t num_words;  // The highest word. The LM's word i is word i + 1, and the others follow.
  bool is_spelled;    // As in chl_vocabulary.

  chl_lm_automaton lm;  // Zeroed if there is none.
  int32_t num_lm_words, lm_unknown, lm_sentence_end;
  float unlisted_cost;  // The unigram cost of the lexicon's words that the LM lacks.
  chl_letter_tables letters;

  const chl_search_unit *units;
  const uint8_t *texts;
  bool is_ctc;
  int32_t num_columns;
  int32_t blank, separator, silence;  // Or CHL_NO_UNIT.
  const chl_column_pair *columns;     // Of a chain model: see chl_find_column_pair.
  int32_t row_length;
} chl_lexicon_tables;

#endif
