// From an ARPA file to the automaton of store.h. The n-grams of each order are gathered as rows and
// sorted by their words, which puts them in the order of the arcs. Time and memory are linear.
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/macros.h"
#include "lm/arpa.h"
#include "lm/image.h"

// A row is an n-gram's cost, its back-off cost, and its words. A supplied prefix has NaN for its
// cost until that is worked out.
typedef union {
  float cost;
  int32_t word;
} cell;

enum { COST, BACKOFF_COST, WORDS };

typedef CHL_VEC(cell) cells;

typedef struct {
  chl_arpa arpa;
  int32_t order;
  cells rows[CHL_MAX_LM_ORDER + 2];  // By order. The one past the highest stays empty.
  cells spare;
  chl_ints sorted_words, ranks;  // From the store's ids to the reader's, and back.
  chl_sizes counts;
  uint64_t num_repeated, num_supplied;
} compiler;

static size_t width_of(int32_t order) { return (size_t)order + WORDS; }

static size_t count_rows(const compiler *c, int32_t order) {
  return c->rows[order].size / width_of(order);
}

static int compare_words(const cell *a, const cell *b, int32_t count) {
  for (int32_t i = WORDS; i < WORDS + count; i++) {
    if (a[i].word != b[i].word) return a[i].word < b[i].word ? -1 : 1;
  }
  return 0;
}

static chl_status gather(compiler *c) {
  chl_ngram ngram;
  chl_status status;
  while ((status = chl_arpa_next(&ngram, &c->arpa)) == CHL_OK) {
    cells *rows = &c->rows[ngram.order];
    CHL_TRY(chl_vec_reserve(rows, rows->size + width_of(ngram.order)));
    cell *row = rows->data + rows->size;
    rows->size += width_of(ngram.order);
    row[COST].cost = ngram.cost;
    // Nothing follows </s>, so it needs no state.
    const bool ends_sentence = ngram.words[ngram.order - 1] == c->arpa.sentence_end;
    row[BACKOFF_COST].cost = ends_sentence ? 0 : ngram.backoff_cost;
    for (int32_t i = 0; i < ngram.order; i++) row[WORDS + i].word = ngram.words[i];
    c->order = ngram.order;
  }
  return status == CHL_END ? CHL_OK : status;
}

static int compare_spellings(const void *a, const void *b, void *words) {
  return strcmp(chl_intern_key(words, *(const int32_t *)a, NULL),
                chl_intern_key(words, *(const int32_t *)b, NULL));
}

static chl_status rank_words(compiler *c) {
  const int32_t count = chl_intern_count(&c->arpa.words);
  CHL_TRY(chl_vec_resize(&c->sorted_words, (size_t)count));
  CHL_TRY(chl_vec_resize(&c->ranks, (size_t)count));
  for (int32_t i = 0; i < count; i++) c->sorted_words.data[i] = i;
  qsort_r(c->sorted_words.data, (size_t)count, sizeof(int32_t), compare_spellings, &c->arpa.words);
  for (int32_t i = 0; i < count; i++) c->ranks.data[c->sorted_words.data[i]] = i;
  return CHL_OK;
}

// A stable counting sort by one word.
static chl_status sort_by_column(compiler *c, int32_t order, size_t column) {
  cells *rows = &c->rows[order];
  const size_t width = width_of(order);
  c->counts.size = 0;
  CHL_TRY(chl_vec_resize_zeroed(&c->counts, c->ranks.size + 1));
  CHL_TRY(chl_vec_resize(&c->spare, rows->size));
  size_t *places = c->counts.data;
  for (size_t i = 0; i < rows->size; i += width) places[rows->data[i + column].word + 1] += width;
  for (size_t word = 0; word < c->ranks.size; word++) places[word + 1] += places[word];
  for (size_t i = 0; i < rows->size; i += width) {
    size_t *place = &places[rows->data[i + column].word];
    for (size_t j = 0; j < width; j++) c->spare.data[*place + j] = rows->data[i + j];
    *place += width;
  }
  CHL_SWAP(*rows, c->spare);
  return CHL_OK;
}

// Renumbers the words, sorts the rows, and keeps the first of each n-gram.
static chl_status sort_rows(compiler *c, int32_t order) {
  cells *rows = &c->rows[order];
  const size_t width = width_of(order);
  bool is_sorted = true;
  for (size_t i = 0; i < rows->size; i += width) {
    cell *row = rows->data + i;
    for (size_t j = WORDS; j < width; j++) row[j].word = c->ranks.data[row[j].word];
    is_sorted = is_sorted && (i == 0 || compare_words(row - width, row, order) < 0);
  }
  if (is_sorted) return CHL_OK;
  for (size_t column = width; column-- > WORDS;) CHL_TRY(sort_by_column(c, order, column));
  size_t kept = width;
  for (size_t i = width; i < rows->size; i += width) {
    if (compare_words(rows->data + kept - width, rows->data + i, order) == 0) {
      c->num_repeated++;
      continue;
    }
    if (kept != i) memcpy(rows->data + kept, rows->data + i, width * sizeof(cell));
    kept += width;
  }
  rows->size = kept;
  return CHL_OK;
}

// Merges into the rows of `order` the prefixes of the next order that they lack.
static chl_status supply_prefixes(compiler *c, int32_t order) {
  cells *rows = &c->rows[order], *merged = &c->spare;
  const cells *longer = &c->rows[order + 1];
  const size_t width = width_of(order);
  size_t next = 0, copied = 0;
  merged->size = 0;
  for (size_t i = 0; i < longer->size; i += width + 1) {
    const cell *row = longer->data + i;
    if (i > 0 && compare_words(row - width - 1, row, order) == 0) continue;
    while (next < rows->size && compare_words(rows->data + next, row, order) < 0) next += width;
    if (next < rows->size && compare_words(rows->data + next, row, order) == 0) continue;
    if (next > copied) CHL_TRY(chl_vec_append(merged, rows->data + copied, next - copied));
    copied = next;
    CHL_TRY(chl_vec_append(merged, row, width));
    merged->data[merged->size - width + COST].cost = NAN;
    merged->data[merged->size - width + BACKOFF_COST].cost = 0;
    c->num_supplied++;
  }
  if (merged->size == 0) return CHL_OK;
  if (rows->size > copied)
    CHL_TRY(chl_vec_append(merged, rows->data + copied, rows->size - copied));
  CHL_SWAP(*rows, *merged);
  return CHL_OK;
}

// Counts the rows of the next order, from row `first`, that extend `row`.
static size_t count_extensions(const compiler *c, int32_t order, const cell *row, size_t first) {
  const cells *longer = &c->rows[order + 1];
  const size_t width = width_of(order + 1);
  size_t end = first;
  while (end * width < longer->size && compare_words(longer->data + end * width, row, order) == 0) {
    end++;
  }
  return end - first;
}

static bool is_state(const cell *row, size_t num_extensions) {
  return num_extensions > 0 || row[BACKOFF_COST].cost != 0;
}

static chl_status allocate(chl_lm *lm, const compiler *c) {
  uint64_t num_states = 1, num_arcs = 0, text_size = 0;
  for (int32_t order = 1; order <= c->order; order++) {
    num_arcs += count_rows(c, order);
    for (size_t i = 0, first = 0; i < c->rows[order].size; i += width_of(order)) {
      const size_t count = count_extensions(c, order, c->rows[order].data + i, first);
      num_states += is_state(c->rows[order].data + i, count);
      first += count;
    }
  }
  const int32_t num_words = chl_intern_count(&c->arpa.words);
  for (int32_t word = 0; word < num_words; word++) {
    text_size += strlen(chl_intern_key(&c->arpa.words, word, NULL)) + 1;
  }
  if (num_states >= INT32_MAX || num_arcs > UINT32_MAX || text_size > UINT32_MAX) {
    return chl_fail(CHL_LIMIT, "the LM has over 2^32 n-grams or 2^31 histories; prune it");
  }
  return chl_lm_allocate(lm, &(chl_lm_header){.num_words = num_words,
                                              .num_states = (int32_t)num_states,
                                              .num_arcs = (uint32_t)num_arcs,
                                              .text_size = (uint32_t)text_size});
}

static void fill_words(chl_lm *lm, const compiler *c) {
  uint32_t *begin = (uint32_t *)lm->word_begin;
  for (int32_t word = 0; word < lm->num_words; word++) {
    size_t length;
    const char *text = chl_intern_key(&c->arpa.words, c->sorted_words.data[word], &length);
    memcpy((char *)lm->text + begin[word], text, length);
    begin[word + 1] = begin[word] + (uint32_t)length + 1;
  }
}

// Gives each arc its word and cost, and its own state if it is one, or else the root.
static void fill_arcs(chl_lm *lm, compiler *c) {
  chl_lm_state *state = (chl_lm_state *)lm->states + 1;
  size_t arc = 0;
  for (int32_t order = 1; order <= c->order; order++) {
    const size_t first_longer = arc + count_rows(c, order);
    for (size_t i = 0, first = 0; i < c->rows[order].size; i += width_of(order), arc++) {
      const cell *row = c->rows[order].data + i;
      const size_t count = count_extensions(c, order, row, first);
      int32_t next = CHL_LM_ROOT;
      if (is_state(row, count)) {
        next = (int32_t)(state - lm->states);
        *state++ = (chl_lm_state){.first_arc = (uint32_t)(first_longer + first),
                                  .backoff_cost = row[BACKOFF_COST].cost};
      }
      first += count;
      ((int32_t *)lm->arc_words)[arc] = row[WORDS + order - 1].word;
      ((chl_lm_arc *)lm->arcs)[arc] = (chl_lm_arc){row[COST].cost, next};
    }
    chl_vec_clear(&c->rows[order]);
  }
  state->first_arc = lm->num_arcs;
}

// The longest proper suffix of (history, word) that is a state is where the word leads from the
// history's back-off. Shorter histories come first, so that is known by then.
static void link_suffixes(chl_lm *lm) {
  chl_lm_state *states = (chl_lm_state *)lm->states;
  for (int32_t s = 1; s < lm->num_states; s++) {
    for (uint32_t i = states[s].first_arc; i < states[s + 1].first_arc; i++) {
      chl_lm_arc *arc = (chl_lm_arc *)lm->arcs + i;
      const chl_lm_arc shorter = chl_lm_score(lm, states[s].backoff, lm->arc_words[i]);
      if (isnan(arc->cost)) arc->cost = states[s].backoff_cost + shorter.cost;
      if (!(arc->cost > -INFINITY)) arc->cost = INFINITY;  // The sum overflowed.
      if (arc->next == CHL_LM_ROOT) {
        arc->next = shorter.next;
      } else {
        states[arc->next].backoff = shorter.next;
      }
    }
  }
}

static chl_status compile(chl_lm *lm, compiler *c, chl_input *in) {
  CHL_TRY(chl_arpa_open(&c->arpa, in));
  CHL_TRY(gather(c));
  CHL_TRY(rank_words(c));
  for (int32_t order = c->order; order > 0; order--) {
    CHL_TRY(sort_rows(c, order));
    CHL_TRY(supply_prefixes(c, order));
  }
  chl_vec_clear(&c->spare);
  if (c->num_repeated > 0) {
    chl_warn("%s: dropped %" PRIu64 " repeats of n-grams; the first of each counts",
             chl_input_name(in), c->num_repeated);
  }
  if (c->num_supplied > 0) {
    chl_warn("%s: supplied %" PRIu64 " missing prefixes of n-grams", chl_input_name(in),
             c->num_supplied);
  }
  CHL_TRY(chl_context(allocate(lm, c), "%s", chl_input_name(in)));
  fill_words(lm, c);
  fill_arcs(lm, c);
  link_suffixes(lm);
  lm->order = c->order;
  const int32_t begin = c->arpa.sentence_begin;
  lm->start = begin < 0 ? CHL_LM_ROOT : lm->arcs[c->ranks.data[begin]].next;
  chl_lm_seal(lm);
  return CHL_OK;
}

chl_status chl_lm_compile(chl_lm *out, chl_input *in) {
  compiler *c = chl_alloc_zeroed(1, sizeof *c);
  if (c == NULL) return CHL_NOMEM;
  const chl_status status = compile(out, c, in);
  chl_arpa_clear(&c->arpa);
  for (size_t order = 0; order < CHL_COUNT(c->rows); order++) chl_vec_clear(&c->rows[order]);
  chl_vec_clear(&c->spare);
  chl_vec_clear(&c->sorted_words);
  chl_vec_clear(&c->ranks);
  chl_vec_clear(&c->counts);
  chl_free(c);
  return status;
}
