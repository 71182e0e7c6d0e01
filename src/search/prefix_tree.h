// Words arranged by their spellings, so that those which begin alike are searched once.
#ifndef CHL_SEARCH_PREFIX_TREE_H
#define CHL_SEARCH_PREFIX_TREE_H

#include "fst/weight.h"
#include "search/lexicon_tables.h"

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

static inline chl_tree_tables chl_tree_tables_of(const chl_prefix_tree *tree) {
  return (chl_tree_tables){tree->nodes.data, tree->words.data};
}

#endif
