// How words tend to be spelled: a trigram of the bytes of a vocabulary, with Witten-Bell smoothing.
// It prices words outside the vocabulary, so that a plausible name costs less than a garbled word.
#ifndef CHL_SEARCH_LETTER_MODEL_H
#define CHL_SEARCH_LETTER_MODEL_H

#include "search/prefix_tree.h"

typedef struct {
  uint8_t classes[256];  // As in chl_letter_tables.
  chl_floats costs;
} chl_letter_model;

// The symbols of the words are bytes.
CHL_MUST_USE chl_status chl_letter_model_estimate(chl_letter_model *out,
                                                  const chl_tree_entries *words);

#endif
