// The histories of a search's tokens, as a tree with a node wherever the label changes. Dead
// branches are collected, so memory follows the length of one path, not the width of the beam.
#ifndef CHL_ALIGN_TRACEBACK_H
#define CHL_ALIGN_TRACEBACK_H

#include <stdbool.h>

#include "base/vec.h"

enum { CHL_NO_HISTORY = -1, CHL_GAP_LABEL = -1 };

// Frames [begin, end) of a path have this label.
typedef struct {
  int32_t label, begin, end;
} chl_label_run;

typedef CHL_VEC(chl_label_run) chl_label_runs;

typedef struct {
  int32_t previous;  // An earlier node, or CHL_NO_HISTORY.
  int32_t label, begin;
} chl_history_node;

// A zeroed one is empty.
typedef struct {
  CHL_VEC(chl_history_node) nodes;
  chl_ints places;  // While collecting: which nodes are kept, and then where they went.
  size_t kept;      // By the last collection.
} chl_traceback;

// Makes `*history` one run longer.
CHL_MUST_USE static inline chl_status chl_traceback_extend(int32_t *history, chl_traceback *tree,
                                                           int32_t label, int32_t begin) {
  if (tree->nodes.size == INT32_MAX) return chl_fail(CHL_LIMIT, "the search has too many paths");
  CHL_TRY(chl_vec_push(&tree->nodes, (chl_history_node){*history, label, begin}));
  *history = (int32_t)tree->nodes.size - 1;
  return CHL_OK;
}

// Whether it has grown enough for a collection to take constant time for each new node.
static inline bool chl_traceback_is_due(const chl_traceback *tree) {
  return tree->nodes.size > 2 * tree->kept + (1 << 16);
}

// To collect: begin, keep each history in use, sweep, and then ask where each has moved.
CHL_MUST_USE chl_status chl_traceback_begin_collection(chl_traceback *tree);
static inline void chl_traceback_keep(chl_traceback *tree, int32_t history) {
  if (history != CHL_NO_HISTORY) tree->places.data[history] = 1;
}
void chl_traceback_sweep(chl_traceback *tree);
static inline int32_t chl_traceback_moved(const chl_traceback *tree, int32_t history) {
  return history == CHL_NO_HISTORY ? history : tree->places.data[history];
}

// Replaces `out` with the runs of a history that ends at frame `end`, less any empty ones.
CHL_MUST_USE chl_status chl_traceback_read(chl_label_runs *out, const chl_traceback *tree,
                                           int32_t history, int32_t end);
void chl_traceback_clear(chl_traceback *tree);

#endif
