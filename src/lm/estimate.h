// Estimates an n-gram model by interpolated Kneser-Ney smoothing with three discounts (Chen and
// Goodman, "An empirical study of smoothing techniques for language modeling", 1998):
//   p(w | h) = (c(h w) - D(c(h w))) / c(h) + gamma(h) p(w | h'),
// where h' lacks the oldest word of h, and gamma(h) is the mass that the discounts free. Below the
// highest order, c counts the different words that were seen before an n-gram.
#ifndef CHL_LM_ESTIMATE_H
#define CHL_LM_ESTIMATE_H

#include "base/intern.h"

enum { CHL_MAX_ESTIMATED_ORDER = 10 };

typedef struct {
  chl_intern ngrams;  // Of word ids.
  CHL_VEC(struct chl_ngram_estimate) estimates;
} chl_ngram_level;

// Zero it and set `order`. Memory is about 70 bytes for each different n-gram.
typedef struct {
  int32_t order;
  chl_intern words;
  chl_ngram_level levels[CHL_MAX_ESTIMATED_ORDER];  // From unigrams up.
  chl_ints sentence;
} chl_ngram_counts;

// Counts a sentence of words parted by white space. Any <s> and </s> in it are passed over.
CHL_MUST_USE chl_status chl_ngram_counts_add(chl_ngram_counts *counts, const char *sentence);

// Writes the model as an ARPA file, after which the counts are fit only for clearing.
CHL_MUST_USE chl_status chl_write_estimated_arpa(const char *wxfilename, chl_ngram_counts *counts,
                                                 uint32_t flags);
void chl_ngram_counts_clear(chl_ngram_counts *counts);

#endif
