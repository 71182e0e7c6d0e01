// The graph that forced alignment searches: a transcript's, or one that Kaldi compiled.
#ifndef CHL_ALIGN_ALIGN_GRAPH_H
#define CHL_ALIGN_ALIGN_GRAPH_H

#include <stdbool.h>

#include "align/align_arc.h"
#include "base/vec.h"

typedef struct {
  int32_t first_arc, end_arc;
  float final_cost;      // Infinite unless it is final.
  int32_t frames_to_go;  // At least this many lie between it and a final state.
  int32_t word;          // Of the transcript; for a pause, the next word or the last one.
  bool ends_word;
} chl_align_state;

// An arc by which a path may come out of a gap into a word.
typedef struct {
  int32_t word;
  chl_align_arc arc;
} chl_word_entry;

typedef struct {
  CHL_VEC(chl_align_state) states;
  CHL_VEC(chl_align_arc) arcs;
  int32_t start;
  bool has_epsilons;
  // For a transcript only.
  CHL_VEC(chl_word_entry) entries;  // In the order of the words.
  chl_ints units_before;            // For each word, and for the end.
} chl_align_graph;

static inline void chl_align_graph_clear(chl_align_graph *graph) {
  chl_vec_clear(&graph->states);
  chl_vec_clear(&graph->arcs);
  chl_vec_clear(&graph->entries);
  chl_vec_clear(&graph->units_before);
}

#endif
