// A state lists the records of the suffixes of the history that have one, the longest first. Each
// is searched for the next word: the first that has it gives its cost, and those that have a record
// for it give the next state.
#include "lm/const_arpa.h"

enum { NO_RECORD = -1 };
enum { LOGARITHM, BACKOFF, NUM_CHILDREN };

typedef struct {
  int64_t record;  // Or NO_RECORD.
  float cost;
} ngram;

static inline int32_t cell_at(const chl_const_arpa *lm, int64_t index) {
  int32_t cell;
  memcpy(&cell, lm->cells.bytes + index * (int64_t)sizeof cell, sizeof cell);
  return cell;
}

static inline float cost_of(int32_t bits) {
  float logarithm;
  memcpy(&logarithm, &bits, sizeof logarithm);
  return -logarithm;
}

static inline int64_t address_at(chl_stored_array addresses, int64_t index) {
  int64_t address = 0;
  if (index >= 0 && index < addresses.count) {
    memcpy(&address, addresses.bytes + index * (int64_t)sizeof address, sizeof address);
  }
  return address;
}

// `address` is 1 + the index of a record, which is checked here and may be trusted afterwards.
static chl_status open_record(ngram *out, const chl_const_arpa *lm, int64_t address) {
  const int64_t last_address = lm->cells.count - CHL_RECORD_HEAD_CELLS + 1;
  if (address > 0 && address <= last_address) {
    const int64_t count = cell_at(lm, address - 1 + NUM_CHILDREN);
    *out = (ngram){address - 1, cost_of(cell_at(lm, address - 1 + LOGARITHM))};
    if (count >= 0 && 2 * count <= last_address - address) return CHL_OK;
  }
  return chl_fail(CHL_FORMAT, "the model%s is damaged: an n-gram lies outside it", lm->origin.text);
}

static chl_status find_child(bool *found, ngram *out, const chl_const_arpa *lm, int64_t record,
                             int32_t word) {
  int64_t low = record + CHL_RECORD_HEAD_CELLS, count = cell_at(lm, record + NUM_CHILDREN);
  for (; count > 1; count -= count / 2) {
    low += cell_at(lm, low + count / 2 * 2) <= word ? count / 2 * 2 : 0;
  }
  *found = count > 0 && cell_at(lm, low) == word;
  if (!*found) return CHL_OK;
  const int32_t link = cell_at(lm, low + 1);
  if (link % 2 == 0) {
    *out = (ngram){NO_RECORD, cost_of(link)};
    return CHL_OK;
  }
  return open_record(out, lm,
                     link > 1 ? record + link / 2 + 1 : address_at(lm->far_records, -(link / 2)));
}

// A record with no children and no back-off weight would only split states that score alike.
static chl_status remember(chl_bytes *next, const chl_const_arpa *lm, int64_t record) {
  if (next == NULL || record == NO_RECORD || lm->order == 1) return CHL_OK;
  if (cell_at(lm, record + NUM_CHILDREN) == 0 && cost_of(cell_at(lm, record + BACKOFF)) == 0) {
    return CHL_OK;
  }
  return chl_vec_append(next, &record, sizeof record);
}

// `next` is NULL if the state is not wanted.
static chl_status advance(chl_bytes *next, float *cost, const void *model, const void *state,
                          size_t size, int32_t word) {
  const chl_const_arpa *lm = model;
  if (next != NULL) next->size = 0;
  *cost = INFINITY;
  if (address_at(lm->unigrams, word) == 0) word = lm->unknown;
  if (address_at(lm->unigrams, word) == 0) return CHL_OK;
  float backoff_cost = 0;
  bool is_settled = false;
  ngram last;
  for (size_t at = 0; at < size; at += sizeof last.record) {
    int64_t record;
    memcpy(&record, (const uint8_t *)state + at, sizeof record);
    bool found;
    CHL_TRY(find_child(&found, &last, lm, record, word));
    if (found) CHL_TRY(remember(next, lm, last.record));
    if (found && !is_settled) *cost = backoff_cost + last.cost;
    is_settled |= found;
    backoff_cost += cost_of(cell_at(lm, record + BACKOFF));
  }
  CHL_TRY(open_record(&last, lm, address_at(lm->unigrams, word)));
  if (!is_settled) *cost = backoff_cost + last.cost;
  return remember(next, lm, last.record);
}

static chl_status begin(chl_bytes *state, const void *model) {
  float cost;
  return advance(state, &cost, model, NULL, 0, ((const chl_const_arpa *)model)->sentence_begin);
}

static chl_status finish(float *cost, const void *model, const void *state, size_t size) {
  return advance(NULL, cost, model, state, size, ((const chl_const_arpa *)model)->sentence_end);
}

chl_word_scorer chl_const_arpa_scorer(const chl_const_arpa *lm) {
  return (chl_word_scorer){lm, begin, advance, finish, NULL};
}
