// An n-gram model's automaton and words, in one block of memory with no pointers, so that it can be
// mapped from a file.
#ifndef CHL_LM_STORE_H
#define CHL_LM_STORE_H

#include "base/origin.h"
#include "io/input.h"
#include "lm/automaton.h"

#define CHL_LM_MAGIC \
  "\x89"             \
  "CHLLM\r\n"

// A zeroed model has no words, and must not be scored with.
typedef struct chl_lm {
  int32_t order;  // The highest that has entries.
  int32_t num_words, num_states;
  uint32_t num_arcs;
  int32_t start;                                  // The state after <s>.
  int32_t sentence_begin, sentence_end, unknown;  // <s>, </s> and <unk>, or CHL_NO_WORD.

  const chl_lm_state *states;  // These three as in chl_lm_automaton.
  const int32_t *arc_words;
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

static inline chl_lm_automaton chl_lm_automaton_of(const chl_lm *lm) {
  return (chl_lm_automaton){lm->states, lm->arc_words, lm->arcs};
}

static inline chl_lm_arc chl_lm_score(const chl_lm *lm, int32_t state, int32_t word) {
  const chl_lm_automaton automaton = chl_lm_automaton_of(lm);
  return chl_lm_follow(&automaton, state, word);
}

#endif
