// How words tend to be spelled: a trigram of the bytes of a vocabulary, with Witten-Bell smoothing.
// It prices words outside the vocabulary, so that a plausible name costs less than a garbled word.
#ifndef CHL_SEARCH_LETTER_MODEL_H
#define CHL_SEARCH_LETTER_MODEL_H

#include "search/prefix_tree.h"

// Bytes share classes if there are more of them than this. Class 0 is the edge of a word.
enum { CHL_LETTER_CLASSES = 32 };

typedef struct {
  uint8_t classes[256];
  chl_floats costs;  // By the classes of three bytes, oldest first.
} chl_letter_model;

// The symbols of the words are bytes.
CHL_MUST_USE chl_status chl_letter_model_estimate(chl_letter_model *out,
                                                  const chl_tree_entries *words);

// The cost of the next byte, or of the word's end if that is 0. It advances `context`, which is 0
// at the start of a word.
static inline float chl_letter_cost(const chl_letter_model *model, int32_t *context, uint8_t byte) {
  const int32_t trigram = *context * CHL_LETTER_CLASSES + model->classes[byte];
  *context = trigram & (CHL_LETTER_CLASSES * CHL_LETTER_CLASSES - 1);
  return model->costs.data[trigram];
}

#endif
