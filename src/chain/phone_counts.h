// Counts of the phones that follow each history, for an n-gram model.
#ifndef CHL_CHAIN_PHONE_COUNTS_H
#define CHL_CHAIN_PHONE_COUNTS_H

#include "base/intern.h"

// As a history's first phone, the start of the utterance; as a following phone, its end.
enum { CHL_UTTERANCE_BOUNDARY = 0 };

typedef struct {
  int32_t order, no_prune_order, num_extra_states;
} chl_phone_lm_options;

typedef struct {
  int32_t history, phone;
  int32_t next;  // The history that the phone leads to.
  uint32_t hash;
  int64_t count;  // 0 in an empty slot.
} chl_phone_ngram;

// Zero it and set `options`.
typedef struct {
  chl_phone_lm_options options;
  // Phones, the latest last. Holds each history that was seen, followed by those of its suffixes
  // that pruning may fall back on. The first is the start of the utterance.
  chl_intern histories;
  CHL_VEC(chl_phone_ngram) slots;  // A hash table by history and phone.
  size_t num_ngrams;
  chl_ints scratch;
} chl_phone_counts;

// Gives CHL_INVALID, and counts nothing, unless all phones are positive. An n-gram that was seen
// before costs one probe of a hash table.
CHL_MUST_USE chl_status chl_phone_counts_add(chl_phone_counts *counts, const int32_t *phones,
                                             size_t count);
void chl_phone_counts_clear(chl_phone_counts *counts);

// Lends the phones of a history until the next is added.
const int32_t *chl_history_phones(size_t *length, const chl_phone_counts *counts, int32_t history);
// Returns -1 if there is no such history.
int32_t chl_find_history(const chl_phone_counts *counts, const int32_t *phones, size_t length);
// Sets `counts->scratch` to a history's phones and one more.
CHL_MUST_USE chl_status chl_extend_history(chl_phone_counts *counts, int32_t history,
                                           int32_t phone);

#endif
