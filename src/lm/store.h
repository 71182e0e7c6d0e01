// A back-off n-gram model as a deterministic automaton, in one block of memory with no pointers, so
// that it can be mapped from a file or copied to a device.
//
// A state is a history that some n-gram extends, or that has a back-off weight. An arc is an
// n-gram: it leads from its history to the longest suffix of itself that is a state. A word with no
// arc pays the state's back-off cost and is sought in the next shorter history. Costs are negated
// natural logarithms, and may be negative or plus infinity.
#ifndef CHL_LM_STORE_H
#define CHL_LM_STORE_H

#include "base/origin.h"
#include "io/input.h"

#define CHL_LM_MAGIC \
  "\x89"             \
  "CHLLM\r\n"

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

// A zeroed model has no words, and must not be scored with.
typedef struct chl_lm {
  int32_t order;  // The highest that has entries.
  int32_t num_words, num_states;
  uint32_t num_arcs;
  int32_t start;                                  // The state after <s>.
  int32_t sentence_begin, sentence_end, unknown;  // <s>, </s> and <unk>, or CHL_NO_WORD.

  const chl_lm_state *states;  // Shorter histories first, with one more to end the last.
  const int32_t *arc_words;    // Increasing within a state.
  const chl_lm_arc *arcs;
  const uint32_t *word_begin;  // Word w and a zero fill text[word_begin[w], word_begin[w + 1]).
  const char *text;            // Words are numbered in the order of their bytes.

  void *image;  // What the arrays lie in: the bytes of the compiled file.
  size_t image_size;
  bool is_mapped;
  chl_origin origin;
} chl_lm;

// Replaces `out` with an ARPA file or a compiled model, which is mapped if it is a plain file.
// `flags` is 0 or CHL_ALLOW_COMMANDS.
CHL_MUST_USE chl_status chl_lm_read(chl_lm *out, const char *rxfilename, uint32_t flags);
// The same from an open input, with no mapping.
CHL_MUST_USE chl_status chl_lm_read_input(chl_lm *out, chl_input *in);
// Writes the compiled form. Processes that have mapped an older file of that name keep theirs.
CHL_MUST_USE chl_status chl_lm_write(const chl_lm *lm, const char *wxfilename, uint32_t flags);
void chl_lm_clear(chl_lm *lm);

static inline const char *chl_lm_word(const chl_lm *lm, int32_t word) {
  return lm->text + lm->word_begin[word];
}

static inline size_t chl_lm_word_length(const chl_lm *lm, int32_t word) {
  return lm->word_begin[word + 1] - lm->word_begin[word] - 1;
}

// Returns CHL_NO_WORD if the model lacks it. A binary search.
int32_t chl_lm_find_word(const chl_lm *lm, const char *text, size_t length);

// The index of the state's own arc for `word`, or -1.
static inline ptrdiff_t chl_lm_find_arc(const chl_lm *lm, int32_t state, int32_t word) {
  const int32_t *low = lm->arc_words + lm->states[state].first_arc;
  size_t count = lm->states[state + 1].first_arc - lm->states[state].first_arc;
  if (count == 0) return -1;
  while (count > 1) {
    const size_t half = count / 2;
    __builtin_prefetch(low + half / 2);
    __builtin_prefetch(low + half + half / 2);
    low += low[half] <= word ? half : 0;
    count -= half;
  }
  return *low == word ? low - lm->arc_words : -1;
}

// The cost of `word`, one of the model's, after the history `state`, and the state that follows.
static inline chl_lm_arc chl_lm_score(const chl_lm *lm, int32_t state, int32_t word) {
  float backoff_cost = 0;
  for (; state != CHL_LM_ROOT; state = lm->states[state].backoff) {
    const ptrdiff_t i = chl_lm_find_arc(lm, state, word);
    if (i >= 0) return (chl_lm_arc){backoff_cost + lm->arcs[i].cost, lm->arcs[i].next};
    backoff_cost += lm->states[state].backoff_cost;
  }
  return (chl_lm_arc){backoff_cost + lm->arcs[word].cost, lm->arcs[word].next};
}

// The cost of </s>, or 0 if the model has none.
static inline float chl_lm_final_cost(const chl_lm *lm, int32_t state) {
  return lm->sentence_end == CHL_NO_WORD ? 0 : chl_lm_score(lm, state, lm->sentence_end).cost;
}

#endif
