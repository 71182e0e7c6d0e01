// A back-off n-gram model as a deterministic automaton, for the host and for kernels.
//
// A state is a history that some n-gram extends, or that has a back-off weight. An arc is an
// n-gram: it leads from its history to the longest suffix of itself that is a state. A word with no
// arc pays the state's back-off cost and is sought in the next shorter history. Costs are negated
// natural logarithms, and may be negative or plus infinity.
#ifndef CHL_LM_AUTOMATON_H
#define CHL_LM_AUTOMATON_H

#include <stddef.h>
#include <stdint.h>

#include "gpu/portable.h"

enum {
  CHL_NO_WORD = -1,
  CHL_LM_ROOT = 0,  // The empty history. Its arc i is word i.
};

typedef struct {
  uint32_t first_arc;  // The arcs end at the next state's first.
  int32_t backoff;     // A lower state, except at the root.
  float backoff_cost;
} chl_lm_state;

typedef struct {
  float cost;
  int32_t next;
} chl_lm_arc;

typedef struct {
  const chl_lm_state *states;  // Shorter histories first, with one more to end the last.
  const int32_t *arc_words;    // Increasing within a state.
  const chl_lm_arc *arcs;
} chl_lm_automaton;

// The index of the state's own arc for `word`, or -1.
CHL_PORTABLE ptrdiff_t chl_lm_find_arc(const chl_lm_automaton *lm, int32_t state, int32_t word) {
  const int32_t *low = lm->arc_words + lm->states[state].first_arc;
  size_t count = lm->states[state + 1].first_arc - lm->states[state].first_arc;
  if (count == 0) return -1;
  while (count > 1) {
    const size_t half = count / 2;
    CHL_PREFETCH(low + half / 2);
    CHL_PREFETCH(low + half + half / 2);
    low += low[half] <= word ? half : 0;
    count -= half;
  }
  return *low == word ? low - lm->arc_words : -1;
}

// The cost of `word`, one of the model's, after the history `state`, and the state that follows.
CHL_PORTABLE chl_lm_arc chl_lm_follow(const chl_lm_automaton *lm, int32_t state, int32_t word) {
  float backoff_cost = 0;
  ptrdiff_t i = -1;
  for (; state != CHL_LM_ROOT; state = lm->states[state].backoff) {
    i = chl_lm_find_arc(lm, state, word);
    if (i >= 0) break;
    backoff_cost += lm->states[state].backoff_cost;
  }
  chl_lm_arc arc = lm->arcs[i >= 0 ? i : word];
  arc.cost += backoff_cost;
  return arc;
}

// The cost of backing off all the way to the empty history.
CHL_PORTABLE float chl_lm_backoff_cost(const chl_lm_automaton *lm, int32_t state) {
  float cost = 0;
  for (; state != CHL_LM_ROOT; state = lm->states[state].backoff) {
    cost += lm->states[state].backoff_cost;
  }
  return cost;
}

#endif
