#include "search/prefix_tree.h"

#include <stdlib.h>

#include "base/macros.h"

static chl_status close_entry(chl_tree_entries *list, size_t length, chl_tree_word word,
                              float expected_cost) {
  if (list->symbols.size >= INT32_MAX - 2) {
    return chl_fail(CHL_LIMIT, "the words have over 2^31 letters in all");
  }
  return chl_vec_push(&list->entries, (chl_tree_entry){.begin = list->symbols.size - length,
                                                       .length = (int32_t)length,
                                                       .word = word.word,
                                                       .cost = word.cost,
                                                       .expected_cost = expected_cost});
}

chl_status chl_tree_entries_add(chl_tree_entries *list, chl_span spelling, chl_tree_word word,
                                float expected_cost) {
  CHL_TRY(chl_vec_append(&list->symbols, spelling.data, spelling.size));
  return close_entry(list, spelling.size, word, expected_cost);
}

chl_status chl_tree_entries_add_text(chl_tree_entries *list, const char *text, size_t length,
                                     int32_t word, float expected_cost) {
  CHL_TRY(chl_vec_reserve(&list->symbols, list->symbols.size + length));
  int32_t *symbols = list->symbols.data + list->symbols.size;
  for (size_t i = 0; i < length; i++) symbols[i] = (uint8_t)text[i];
  list->symbols.size += length;
  return close_entry(list, length, (chl_tree_word){word, 0}, expected_cost);
}

void chl_tree_entries_clear(chl_tree_entries *list) {
  chl_vec_clear(&list->entries);
  chl_vec_clear(&list->symbols);
}

static int32_t shared_length(const chl_tree_entry *a, const chl_tree_entry *b,
                             const int32_t *symbols) {
  const int32_t limit = CHL_MIN(a->length, b->length);
  int32_t length = 0;
  while (length < limit && symbols[a->begin + length] == symbols[b->begin + length]) length++;
  return length;
}

static int compare_after(const chl_tree_entry *a, const chl_tree_entry *b, const int32_t *symbols,
                         int32_t shared) {
  if (shared < a->length && shared < b->length) {
    return symbols[a->begin + shared] < symbols[b->begin + shared] ? -1 : 1;
  }
  if (a->length != b->length) return a->length < b->length ? -1 : 1;
  return (a->begin > b->begin) - (a->begin < b->begin);
}

static int compare_entries(const void *a, const void *b, void *symbols) {
  return compare_after(a, b, symbols, shared_length(a, b, symbols));
}

// By depth: at first how many nodes and words lie there, then where the next of each goes.
typedef struct {
  int32_t node, word;
} level;

typedef struct {
  chl_ints shared;  // How many symbols each entry has in common with the one before.
  CHL_VEC(level) levels;
} scratch;

// Returns false if the list is not sorted.
static bool find_shared_lengths(int32_t *shared, const chl_tree_entries *list) {
  const chl_tree_entry *entries = list->entries.data;
  for (size_t i = 1; i < list->entries.size; i++) {
    shared[i] = shared_length(&entries[i - 1], &entries[i], list->symbols.data);
    if (compare_after(&entries[i - 1], &entries[i], list->symbols.data, shared[i]) > 0)
      return false;
  }
  return true;
}

// A sorted entry brings a node at each depth beyond what it shares. Returns the totals.
static level place_levels(scratch *work, const chl_tree_entries *list) {
  level *levels = work->levels.data, total = {0, 0};
  for (size_t i = 0; i < list->entries.size; i++) {
    levels[work->shared.data[i] + 1].node++;
    levels[list->entries.data[i].length + 1].node--;
    levels[list->entries.data[i].length].word++;
  }
  int32_t width = 0;
  for (size_t depth = 0; depth < work->levels.size; depth++) {
    width += levels[depth].node;
    const level count = {depth == 0 ? 1 : width, levels[depth].word};
    levels[depth] = total;
    total = (level){total.node + count.node, total.word + count.word};
  }
  return total;
}

static void place_entries(chl_prefix_tree *tree, scratch *work, const chl_tree_entries *list) {
  chl_tree_node *nodes = tree->nodes.data;
  level *levels = work->levels.data;
  for (size_t i = 0; i < list->entries.size; i++) {
    const chl_tree_entry *entry = &list->entries.data[i];
    const int32_t *symbols = list->symbols.data + entry->begin;
    for (int32_t depth = work->shared.data[i] + 1; depth <= entry->length; depth++) {
      nodes[levels[depth].node++] =
          (chl_tree_node){symbols[depth - 1], levels[depth + 1].node, levels[depth].word, INFINITY};
    }
    chl_tree_node *last = &nodes[levels[entry->length].node - 1];
    last->lookahead = CHL_MIN(last->lookahead, entry->expected_cost + entry->cost);
    tree->words.data[levels[entry->length].word++] = (chl_tree_word){entry->word, entry->cost};
  }
}

static void spread_lookahead(chl_prefix_tree *tree) {
  chl_tree_node *nodes = tree->nodes.data;
  for (size_t node = tree->nodes.size - 1; node-- > 0;) {
    float least = nodes[node].lookahead;
    for (int32_t child = nodes[node].first_child; child < nodes[node + 1].first_child; child++) {
      least = CHL_MIN(least, nodes[child].lookahead);
    }
    nodes[node].lookahead = least;
  }
}

static chl_status build(chl_prefix_tree *tree, scratch *work, chl_tree_entries *list) {
  const size_t count = list->entries.size;
  CHL_TRY(chl_vec_resize_zeroed(&work->shared, count));
  while (!find_shared_lengths(work->shared.data, list)) {
    qsort_r(list->entries.data, count, sizeof(chl_tree_entry), compare_entries, list->symbols.data);
  }
  int32_t longest = 0;
  for (size_t i = 0; i < count; i++) longest = CHL_MAX(longest, list->entries.data[i].length);
  CHL_TRY(chl_vec_resize_zeroed(&work->levels, (size_t)longest + 2));
  const level total = place_levels(work, list);
  CHL_TRY(chl_vec_resize(&tree->nodes, (size_t)total.node + 1));
  CHL_TRY(chl_vec_resize(&tree->words, count));
  tree->nodes.data[CHL_TREE_ROOT] = (chl_tree_node){.first_child = 1, .lookahead = INFINITY};
  tree->nodes.data[total.node] = (chl_tree_node){0, total.node, total.word, INFINITY};
  place_entries(tree, work, list);
  spread_lookahead(tree);
  return CHL_OK;
}

chl_status chl_prefix_tree_build(chl_prefix_tree *out, chl_tree_entries *list) {
  scratch work = {0};
  const chl_status status = build(out, &work, list);
  chl_vec_clear(&work.shared);
  chl_vec_clear(&work.levels);
  return status;
}

void chl_prefix_tree_clear(chl_prefix_tree *tree) {
  chl_vec_clear(&tree->nodes);
  chl_vec_clear(&tree->words);
}
