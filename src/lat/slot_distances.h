// The table D of oracle.c for a confusion network: a graph whose arcs all lead from a state to the
// next. Where most slots can be skipped at no cost, no bound can narrow a row, so this computes
// whole rows, 64 cells at a time.
//
// Time is the slots times the reference's words, over 64. Much better is not to be expected: if
// every slot can be skipped, this is the longest common subsequence (Abboud, Backurs and
// Vassilevska Williams, "Tight hardness results for LCS and other sequence similarity measures",
// 2015). Memory is the words times the square root of the slots.
#ifndef CHL_LAT_SLOT_DISTANCES_H
#define CHL_LAT_SLOT_DISTANCES_H

#include "fst/fst.h"

typedef struct chl_slot_distances chl_slot_distances;

// Whether `graph` is a confusion network, in order, with an epsilon in most of its slots.
bool chl_is_skippable_network(const chl_fst *graph);

// Borrows `network`. The caller frees `out` even if this fails.
CHL_MUST_USE chl_status chl_slot_distances_new(chl_slot_distances **out, const chl_fst *network,
                                               chl_span reference);
void chl_slot_distances_free(chl_slot_distances *table);

// Makes the rows of `state` and of the one before it readable, up to `q`. Neither argument may
// grow from one call to the next.
void chl_slot_distances_seek(chl_slot_distances *table, int32_t state, int32_t q);
int32_t chl_slot_distance(const chl_slot_distances *table, int32_t state, int32_t q);

#endif
