// Words arranged by their spellings, so that those which begin alike are searched once. Nodes are
// in breadth-first order in one array, and a node's children and words end where the next node's
// begin.
#ifndef CHL_SEARCH_PREFIX_TREE_H
#define CHL_SEARCH_PREFIX_TREE_H

#include "fst/weight.h"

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

typedef struct {
  CHL_VEC(chl_tree_node) nodes;  // With one more to end the last.
  CHL_VEC(chl_tree_word) words;
} chl_prefix_tree;

// The spellings to make a tree of. A zeroed list is empty.
typedef struct {
  size_t begin;
  int32_t length, word;
  float cost, expected_cost;
} chl_tree_entry;

typedef struct {
  CHL_VEC(chl_tree_entry) entries;
  chl_ints symbols;
} chl_tree_entries;

// `spelling` is not empty. `expected_cost` is the word's own, to which `cost` is added.
CHL_MUST_USE chl_status chl_tree_entries_add(chl_tree_entries *list, chl_span spelling,
                                             chl_tree_word word, float expected_cost);
// The same, with the bytes of `text` as the symbols.
CHL_MUST_USE chl_status chl_tree_entries_add_text(chl_tree_entries *list, const char *text,
                                                  size_t length, int32_t word, float expected_cost);
void chl_tree_entries_clear(chl_tree_entries *list);

// Replaces `out`, and sorts the list. Takes linear time if that is sorted already.
CHL_MUST_USE chl_status chl_prefix_tree_build(chl_prefix_tree *out, chl_tree_entries *list);
void chl_prefix_tree_clear(chl_prefix_tree *tree);

// Returns CHL_OFF_TREE if no word goes on so.
static inline int32_t chl_tree_child(const chl_prefix_tree *tree, int32_t node, int32_t symbol) {
  const chl_tree_node *nodes = tree->nodes.data;
  int32_t low = nodes[node].first_child, count = nodes[node + 1].first_child - low;
  if (count == 0) return CHL_OFF_TREE;
  while (count > 1) {
    const int32_t half = count / 2;
    low += nodes[low + half].symbol <= symbol ? half : 0;
    count -= half;
  }
  return nodes[low].symbol == symbol ? low : CHL_OFF_TREE;
}

#endif
