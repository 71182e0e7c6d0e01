#include "lm/ngram_table.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/macros.h"
#include "lm/arpa.h"
#include "prof/range.h"

// Entries wait in a ring while the slots that they will need are fetched.
enum { RING_SIZE = 16 };

// Words here are the reader's ids. The history that is `parent` and then `word` is in a table with
// open addressing, where a free slot has the history 0.
typedef struct {
  int32_t parent, word, history;
} slot;

typedef struct {
  int32_t order;
  float cost, backoff_cost;
  int32_t words[CHL_MAX_LM_ORDER];
} entry;

typedef struct {
  int32_t word;
  float cost, backoff_cost;
} unigram;

typedef struct {
  chl_ngram_table *table;
  const chl_lm_labels *labels;
  chl_ngram_links links;
  chl_arpa arpa;
  CHL_VEC(unigram) unigrams;  // Kept until all words are known, and can be given labels.
  chl_ints label_of;          // By word.
  // By word, its history or 0. These are the most sought, and apart from the rest fit the cache.
  chl_ints word_histories;
  slot *slots;
  size_t num_slots;
  entry ring[RING_SIZE];
  size_t num_waiting, num_added;
  // The history of the last n-gram that was added, word by word.
  int32_t path_length, path_words[CHL_MAX_LM_ORDER], path[CHL_MAX_LM_ORDER + 1];
  size_t num_orphans, num_misplaced;
} table_reader;

static inline size_t home_of(int32_t parent, int32_t word, size_t num_slots) {
  const uint64_t key = (uint64_t)parent << 32 | (uint32_t)word;
  return (size_t)(((key ^ key >> 29) * 0x9e3779b97f4a7c15U >> 32) * num_slots >> 32);
}

static inline slot *probe(slot *slots, size_t num_slots, int32_t parent, int32_t word) {
  size_t i = home_of(parent, word, num_slots);
  while (slots[i].history != 0 && (slots[i].word != word || slots[i].parent != parent)) {
    i = i + 1 < num_slots ? i + 1 : 0;
  }
  return &slots[i];
}

static inline int32_t find_history(const table_reader *r, int32_t parent, int32_t word) {
  const int32_t history = parent == CHL_EMPTY_HISTORY
                              ? r->word_histories.data[word]
                              : probe(r->slots, r->num_slots, parent, word)->history;
  return history != 0 ? history : CHL_NO_HISTORY;
}

// The hash keeps its order when the table grows, so this goes through both tables in order.
static chl_status grow_slots(table_reader *r) {
  const size_t num_slots = CHL_MIN(CHL_MAX(2 * r->num_slots, 64), UINT32_MAX);
  slot *slots = chl_alloc_zeroed(num_slots, sizeof *slots);
  if (slots == NULL) return CHL_NOMEM;
  for (size_t i = 0; i < r->num_slots; i++) {
    const slot old = r->slots[i];
    if (old.history != 0) *probe(slots, num_slots, old.parent, old.word) = old;
  }
  chl_free(r->slots);
  r->slots = slots;
  r->num_slots = num_slots;
  return CHL_OK;
}

// The longest history that is a suffix of `parent`, or none of it, and then `word`.
static int32_t longest_suffix(const table_reader *r, int32_t parent, int32_t word) {
  for (; parent != CHL_NO_HISTORY; parent = r->table->histories.data[parent].backoff) {
    const int32_t history = find_history(r, parent, word);
    if (history != CHL_NO_HISTORY) return history;
  }
  return CHL_EMPTY_HISTORY;
}

static chl_status name_history(int32_t *history, table_reader *r, int32_t parent, int32_t word,
                               float backoff_cost) {
  *history = find_history(r, parent, word);
  if (*history != CHL_NO_HISTORY) return CHL_OK;
  const size_t count = r->table->histories.size;
  if (count == INT32_MAX - 2) return chl_fail(CHL_LIMIT, "the model has too many n-grams");
  if (5 * count >= 3 * r->num_slots) CHL_TRY(grow_slots(r));
  const int32_t backoff = longest_suffix(r, r->table->histories.data[parent].backoff, word);
  CHL_TRY(chl_vec_push(&r->table->histories, (chl_history){backoff, backoff_cost}));
  *history = (int32_t)count;
  if (parent == CHL_EMPTY_HISTORY) {
    r->word_histories.data[word] = *history;
  } else {
    *probe(r->slots, r->num_slots, parent, word) = (slot){parent, word, *history};
  }
  return CHL_OK;
}

static int32_t history_of(const table_reader *r, const int32_t *words, int32_t count) {
  int32_t history = CHL_EMPTY_HISTORY;
  for (int32_t i = 0; i < count && history != CHL_NO_HISTORY; i++) {
    history = find_history(r, history, words[i]);
  }
  return history;
}

// The same, quickly if the last n-gram began with the same words, as it does in a sorted file.
static int32_t follow_path(table_reader *r, const int32_t *words, int32_t count) {
  int32_t i = 0;
  while (i < count && i < r->path_length && r->path_words[i] == words[i]) i++;
  if (i == count) return r->path[i];
  for (r->path_length = i; i < count; r->path_length = ++i) {
    r->path[i + 1] = find_history(r, r->path[i], words[i]);
    if (r->path[i + 1] == CHL_NO_HISTORY) return CHL_NO_HISTORY;
    r->path_words[i] = words[i];
  }
  return r->path[count];
}

static chl_status find_next(chl_labelled_ngram *ngram, table_reader *r, const entry *e) {
  const int32_t word = e->words[e->order - 1];
  if (ngram->label == r->labels->sentence_end) return CHL_OK;
  if (e->order < r->table->order) {
    return name_history(&ngram->next, r, ngram->history, word, e->backoff_cost);
  }
  if (r->links == CHL_NGRAM_TREE) return CHL_OK;
  // As in Kaldi, the n-gram's tail becomes a history even if it is not listed.
  const int32_t parent = e->order > 1 ? history_of(r, e->words + 1, e->order - 2) : CHL_NO_HISTORY;
  if (parent != CHL_NO_HISTORY) return name_history(&ngram->next, r, parent, word, 0);
  ngram->next = longest_suffix(r, r->table->histories.data[ngram->history].backoff, word);
  return CHL_OK;
}

static chl_status add_entry(table_reader *r, const entry *e) {
  chl_labelled_ngram ngram = {follow_path(r, e->words, e->order - 1),
                              r->label_of.data[e->words[e->order - 1]], e->cost, CHL_NO_HISTORY};
  if (ngram.history == CHL_NO_HISTORY) {
    r->num_orphans++;
    return CHL_OK;
  }
  CHL_TRY(find_next(&ngram, r, e));
  return chl_vec_push(&r->table->ngrams, ngram);
}

static chl_status add_waiting(table_reader *r, size_t num_left) {
  for (; r->num_waiting > num_left; r->num_waiting--) {
    CHL_TRY(add_entry(r, &r->ring[r->num_added++ % RING_SIZE]));
  }
  return CHL_OK;
}

static chl_status take_ngram(table_reader *r, const chl_ngram *ngram) {
  CHL_TRY(add_waiting(r, RING_SIZE - 1));
  entry *e = &r->ring[(r->num_added + r->num_waiting) % RING_SIZE];
  e->order = ngram->order;
  e->cost = ngram->cost;
  e->backoff_cost = ngram->backoff_cost;
  for (int32_t i = 0; i < e->order; i++) {
    const int32_t word = e->words[i] = ngram->words[i], label = r->label_of.data[word];
    if (label == CHL_NO_LABEL) return CHL_OK;
    if ((i > 0 && label == r->labels->sentence_begin) ||
        (i + 1 < e->order && label == r->labels->sentence_end)) {
      r->num_misplaced++;
      return CHL_OK;
    }
    // In a large model nearly every look-up of a history of two words misses the cache.
    if (i == 1 || i == 2) {
      const int32_t parent = r->word_histories.data[e->words[i - 1]];
      const slot *home = &r->slots[home_of(parent, word, r->num_slots)];
      __builtin_prefetch(home);
      __builtin_prefetch(home + 1);
    }
  }
  r->num_waiting++;
  return CHL_OK;
}

static chl_status take_unigrams(table_reader *r, const char *name) {
  CHL_TRY(chl_context(chl_label_words(&r->label_of, &r->arpa.words, r->labels, name), "%s", name));
  CHL_TRY(chl_vec_resize_zeroed(&r->word_histories, r->label_of.size));
  for (size_t i = 0; i < r->unigrams.size; i++) {
    const unigram *u = &r->unigrams.data[i];
    CHL_TRY(take_ngram(r, &(chl_ngram){1, &u->word, u->cost, u->backoff_cost}));
  }
  return CHL_OK;
}

static chl_status read_ngrams(table_reader *r, chl_input *in) {
  CHL_TRY(chl_arpa_open(&r->arpa, in));
  r->table->order = r->arpa.order;
  CHL_TRY(chl_vec_push(&r->table->histories, (chl_history){CHL_NO_HISTORY, 0}));
  CHL_TRY(grow_slots(r));
  chl_ngram ngram;
  chl_status status;
  while ((status = chl_arpa_next(&ngram, &r->arpa)) == CHL_OK && ngram.order == 1) {
    CHL_TRY(chl_vec_push(&r->unigrams, (unigram){ngram.words[0], ngram.cost, ngram.backoff_cost}));
  }
  if (chl_failed(status)) return status;
  CHL_TRY(take_unigrams(r, chl_input_name(in)));
  for (; status == CHL_OK; status = chl_arpa_next(&ngram, &r->arpa)) CHL_TRY(take_ngram(r, &ngram));
  return status == CHL_END ? add_waiting(r, 0) : status;
}

// A counting sort. Each begin[h + 1] serves as the cursor of history h, and ends as its end.
static chl_status group_by_history(chl_ngram_table *table) {
  const size_t count = table->ngrams.size;
  CHL_TRY(chl_vec_resize_zeroed(&table->begin, table->histories.size + 2));
  size_t *begin = table->begin.data;
  const chl_labelled_ngram *ngrams = table->ngrams.data;
  bool is_grouped = true;
  for (size_t i = 0; i < count; i++) {
    begin[ngrams[i].history + 2]++;
    is_grouped &= i == 0 || ngrams[i - 1].history <= ngrams[i].history;
  }
  for (size_t h = 1; h < table->begin.size; h++) begin[h] += begin[h - 1];
  table->begin.size--;
  if (is_grouped) {
    memmove(begin, begin + 1, table->begin.size * sizeof *begin);
    return CHL_OK;
  }
  chl_labelled_ngram *grouped = chl_alloc(count, sizeof *grouped);
  if (grouped == NULL) return CHL_NOMEM;
  for (size_t i = 0; i < count; i++) grouped[begin[ngrams[i].history + 1]++] = ngrams[i];
  chl_free(table->ngrams.data);
  table->ngrams.data = grouped;
  table->ngrams.capacity = count;
  return CHL_OK;
}

static int by_label_then_cost(const void *left, const void *right) {
  const chl_labelled_ngram *a = left, *b = right;
  if (a->label != b->label) return a->label < b->label ? -1 : 1;
  if (a->cost != b->cost) return a->cost < b->cost ? -1 : 1;
  return (a->next > b->next) - (a->next < b->next);
}

// Files and symbol tables mostly have one order, but for a few words such as </s>. Insertion is
// then quickest, and is given up if it has much to do.
static void sort_by_label(chl_labelled_ngram *ngrams, size_t count) {
  size_t num_moves = 0;
  for (size_t i = 1; i < count; i++) {
    if (num_moves > 8 * count) {
      qsort(ngrams, count, sizeof *ngrams, by_label_then_cost);
      return;
    }
    const chl_labelled_ngram ngram = ngrams[i];
    size_t j = i;
    for (; j > 0 && by_label_then_cost(&ngram, &ngrams[j - 1]) < 0; j--) ngrams[j] = ngrams[j - 1];
    ngrams[j] = ngram;
    num_moves += i - j;
  }
}

// Returns how many repeats it dropped.
static size_t sort_groups(chl_ngram_table *table) {
  chl_labelled_ngram *ngrams = table->ngrams.data;
  size_t kept = 0, begin = 0;
  for (size_t h = 0; h < table->histories.size; h++) {
    const size_t end = table->begin.data[h + 1];
    if (end > begin) sort_by_label(ngrams + begin, end - begin);
    for (size_t i = begin; i < end; i++) {
      if (i == begin || ngrams[i].label != ngrams[kept - 1].label) ngrams[kept++] = ngrams[i];
    }
    table->begin.data[h + 1] = kept;
    begin = end;
  }
  table->ngrams.size = kept;
  return begin - kept;
}

static void warn_of_dropped(const char *name, size_t count, const char *kind) {
  if (count > 0) chl_warn("%s: dropped %zu n-grams %s", name, count, kind);
}

static chl_status finish(table_reader *r, const char *name) {
  CHL_TRY(group_by_history(r->table));
  warn_of_dropped(name, sort_groups(r->table), "that are repeated");
  warn_of_dropped(name, r->num_orphans, "whose history is not listed");
  warn_of_dropped(name, r->num_misplaced, "with a sentence mark in the middle");
  const bool begins = chl_ngram_table_find(r->table, CHL_EMPTY_HISTORY, r->labels->sentence_begin);
  if (begins && chl_ngram_table_find(r->table, CHL_EMPTY_HISTORY, r->labels->sentence_end)) {
    return CHL_OK;
  }
  return chl_fail(CHL_INVALID, "%s: the model lacks the symbol that %s", name,
                  begins ? "ends a sentence (</s>)" : "begins a sentence (<s>)");
}

chl_status chl_ngram_table_read(chl_ngram_table *out, chl_input *in, const chl_lm_labels *labels,
                                chl_ngram_links links) {
  CHL_BLOCK_RANGE("read n-grams");
  chl_ngram_table_clear(out);
  if (labels->sentence_begin == labels->sentence_end) {
    return chl_fail(CHL_INVALID, "one symbol cannot both begin and end a sentence");
  }
  table_reader r = {.table = out, .labels = labels, .links = links};
  chl_status status = read_ngrams(&r, in);
  chl_arpa_clear(&r.arpa);
  chl_vec_clear(&r.unigrams);
  chl_vec_clear(&r.label_of);
  chl_vec_clear(&r.word_histories);
  chl_free(r.slots);
  if (status == CHL_OK) status = finish(&r, chl_input_name(in));
  if (status != CHL_OK) chl_ngram_table_clear(out);
  return status;
}

chl_status chl_ngram_table_read_file(chl_ngram_table *out, const char *rxfilename,
                                     const chl_lm_labels *labels, chl_ngram_links links,
                                     uint32_t flags) {
  chl_input in;
  CHL_TRY(chl_input_open(&in, rxfilename, flags));
  return chl_input_close(&in, chl_ngram_table_read(out, &in, labels, links));
}

void chl_ngram_table_clear(chl_ngram_table *table) {
  chl_vec_clear(&table->histories);
  chl_vec_clear(&table->ngrams);
  chl_vec_clear(&table->begin);
  table->order = 0;
}

const chl_labelled_ngram *chl_ngram_table_find(const chl_ngram_table *table, int32_t history,
                                               int32_t label) {
  for (size_t i = table->begin.data[history]; i < table->begin.data[history + 1]; i++) {
    if (table->ngrams.data[i].label == label) return &table->ngrams.data[i];
  }
  return NULL;
}
