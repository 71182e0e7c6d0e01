// Words that do not count in scoring. A set of them is a chl_intern of int32_t keys.
#ifndef CHL_LAT_WILDCARDS_H
#define CHL_LAT_WILDCARDS_H

#include "base/intern.h"
#include "fst/fst.h"

CHL_MUST_USE static inline chl_status chl_add_wildcard(chl_intern *wildcards, int32_t word) {
  int32_t id;
  return chl_intern_add(&id, wildcards, &word, sizeof word);
}

// Epsilon is always one.
static inline bool chl_is_wildcard(const chl_intern *wildcards, int32_t word) {
  return word == CHL_EPSILON || chl_intern_find(wildcards, &word, sizeof word) >= 0;
}

static inline void chl_drop_wildcards(chl_ints *words, const chl_intern *wildcards) {
  size_t kept = 0;
  for (size_t i = 0; i < words->size; i++) {
    if (!chl_is_wildcard(wildcards, words->data[i])) words->data[kept++] = words->data[i];
  }
  words->size = kept;
}

#endif
