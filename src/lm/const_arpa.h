// Kaldi's G.carpa, a ConstArpaLm: the tree of n-grams as one array of 32-bit cells.
//
// An n-gram's record is its log-probability, its back-off weight, its number of children, and for
// each child a word and a link, in order of word. An even link is the log-probability of a child
// that has no record. An odd one is 1 + twice the distance to the child's record or, if negative,
// names an entry of the table of far records. Another table locates the unigrams.
#ifndef CHL_LM_CONST_ARPA_H
#define CHL_LM_CONST_ARPA_H

#include "base/origin.h"
#include "io/output.h"
#include "lm/ngram_table.h"
#include "lm/rescore.h"

enum { CHL_RECORD_HEAD_CELLS = 3, CHL_MAX_CONST_ARPA_LABEL = 1 << 26 };

// Writes a table of CHL_NGRAM_TREE. `unknown` is the label that stands for the words that the model
// lacks, or -1. The file has 8 bytes for each label up to the highest.
CHL_MUST_USE chl_status chl_write_const_arpa(chl_output *out, const chl_ngram_table *table,
                                             const chl_lm_labels *labels, int32_t unknown);

// Items in the file's bytes, which are not aligned.
typedef struct {
  const uint8_t *bytes;
  int64_t count;
} chl_stored_array;

// A zeroed model is fit only for reading and clearing.
typedef struct {
  int32_t sentence_begin, sentence_end, unknown, order;
  chl_stored_array cells;
  chl_stored_array unigrams, far_records;  // Of 64 bits: 1 + the index of a cell, or 0.
  chl_bytes copy;
  void *mapping;
  size_t mapping_size;
  chl_origin origin;
} chl_const_arpa;

// Replaces `out`. A plain file is mapped, and its records are checked only as they are used.
CHL_MUST_USE chl_status chl_const_arpa_read(chl_const_arpa *out, const char *rxfilename,
                                            uint32_t flags);
// Borrows the bytes of such a file.
CHL_MUST_USE chl_status chl_const_arpa_parse(chl_const_arpa *out, const void *bytes, size_t size);
void chl_const_arpa_clear(chl_const_arpa *lm);

// Borrows the model. Back-off is exact. A damaged record gives CHL_FORMAT.
chl_word_scorer chl_const_arpa_scorer(const chl_const_arpa *lm);

#endif
