// Gives the words of a language model their labels, and reports how the two vocabularies differ.
#ifndef CHL_LM_WORD_LABELS_H
#define CHL_LM_WORD_LABELS_H

#include <stdbool.h>

#include "io/symbols.h"

enum { CHL_NO_LABEL = -1 };

// How words get their labels.
typedef struct {
  chl_symbols *symbols;  // If NULL, the file's words are their labels.
  bool adds_words;       // A word that the table lacks is added to it, not left out.
  int32_t sentence_begin, sentence_end;
  int32_t reserved;  // A label that, like epsilon, no word may have.
} chl_lm_labels;

// Replaces `out` with the label of each word, or CHL_NO_LABEL. If the model and the table differ
// in case, the model is read in the table's. `name` is the model's, for warnings.
CHL_MUST_USE chl_status chl_label_words(chl_ints *out, const chl_intern *words,
                                        const chl_lm_labels *labels, const char *name);

// The label of `symbol`, which is added to the table after its highest label if it is not there.
CHL_MUST_USE chl_status chl_find_or_add_symbol(int32_t *label, chl_symbols *table,
                                               const char *symbol);

#endif
