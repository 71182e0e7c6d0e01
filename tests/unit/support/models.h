// Small n-gram models, and the plain twin of scoring: the definition of back-off, on a list.
#ifndef TESTS_SUPPORT_MODELS_H
#define TESTS_SUPPORT_MODELS_H

#include "base/random.h"
#include "lm/store.h"

enum { MAX_LISTED_ORDER = 6, LISTED_BEGIN = 0, LISTED_END = 1, LISTED_FIRST_WORD = 2 };

typedef struct {
  int32_t order, words[MAX_LISTED_ORDER];
  double logarithm, backoff;  // In base 10.
} listed_ngram;

typedef struct {
  int32_t order;
  CHL_VEC(listed_ngram) ngrams;
} listed_model;

// Word LISTED_FIRST_WORD + i is names[i]. Prefixes and suffixes of n-grams are often missing, and
// the entries of an order are shuffled. Clear the list's `ngrams`.
listed_model random_model(chl_lm *compiled, chl_random *random, const char *const *names,
                          int32_t count, int32_t order);

// The cost of the last of `count` words after the others.
double listed_cost(const listed_model *model, const int32_t *words, int32_t count);

CHL_MUST_USE chl_status lm_from_text(chl_lm *out, const char *arpa);

#endif
