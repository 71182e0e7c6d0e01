// Records are laid out depth first, so that a link spans at most one unigram's part of the tree.
#include "base/macros.h"
#include "io/token.h"
#include "lm/const_arpa.h"

enum { MAX_DISTANCE = (1 << 30) - 1, RUN_SIZE = 1 << 20 };

typedef struct {
  const chl_ngram_table *table;
  chl_sizes sizes;   // By history: the cells of its record and all below it; 0 if it has none.
  chl_sizes places;  // By history: the index of its record.
  chl_sizes unigram_places;
  chl_ints cells;
} layout;

static inline int32_t logarithm_bits(float cost) {
  const float logarithm = 0 - cost;
  int32_t bits;
  memcpy(&bits, &logarithm, sizeof bits);
  return bits;
}

static inline size_t size_after(const layout *l, const chl_labelled_ngram *ngram) {
  const size_t size = ngram->next == CHL_NO_HISTORY ? 0 : l->sizes.data[ngram->next];
  return size == 0 && ngram->history == CHL_EMPTY_HISTORY ? CHL_RECORD_HEAD_CELLS : size;
}

// A history comes after the one that it extends. The empty one has no record of its own.
static void measure(layout *l) {
  const chl_ngram_table *table = l->table;
  for (size_t h = table->histories.size; h-- > 0;) {
    const size_t begin = table->begin.data[h], end = table->begin.data[h + 1];
    const bool has_record = h > 0 && (end > begin || table->histories.data[h].backoff_cost != 0);
    size_t size = has_record ? CHL_RECORD_HEAD_CELLS + 2 * (end - begin) : 0;
    for (size_t i = begin; i < end; i++) size += size_after(l, &table->ngrams.data[i]);
    l->sizes.data[h] = size;
  }
}

static void begin_record(layout *l, const chl_labelled_ngram *ngram, size_t place) {
  l->cells.data[place] = logarithm_bits(ngram->cost);
  if (ngram->next != CHL_NO_HISTORY) l->places.data[ngram->next] = place;
}

static chl_status complete_record(layout *l, size_t h) {
  const chl_ngram_table *table = l->table;
  const size_t place = l->places.data[h], count = table->begin.data[h + 1] - table->begin.data[h];
  int32_t *cell = l->cells.data + place + 1;
  *cell++ = logarithm_bits(table->histories.data[h].backoff_cost);
  *cell++ = (int32_t)count;
  size_t distance = CHL_RECORD_HEAD_CELLS + 2 * count;
  for (size_t i = table->begin.data[h]; i < table->begin.data[h + 1]; i++) {
    const chl_labelled_ngram *child = &table->ngrams.data[i];
    const size_t size = size_after(l, child);
    if (distance > MAX_DISTANCE) {
      return chl_fail(CHL_LIMIT, "the n-grams that begin with one word take over 4 GiB");
    }
    *cell++ = child->label;
    *cell++ = size == 0 ? logarithm_bits(child->cost) & ~1 : (int32_t)(2 * distance + 1);
    if (size > 0) begin_record(l, child, place + distance);
    distance += size;
  }
  return CHL_OK;
}

static chl_status lay_out(layout *l) {
  const chl_ngram_table *table = l->table;
  CHL_TRY(chl_vec_resize_zeroed(&l->sizes, table->histories.size));
  CHL_TRY(chl_vec_resize_zeroed(&l->places, table->histories.size));
  measure(l);
  CHL_TRY(chl_vec_resize_zeroed(&l->cells, l->sizes.data[CHL_EMPTY_HISTORY]));
  for (size_t i = 0, place = 0; i < table->begin.data[1]; i++) {
    CHL_TRY(chl_vec_push(&l->unigram_places, place));
    begin_record(l, &table->ngrams.data[i], place);
    place += size_after(l, &table->ngrams.data[i]);
  }
  for (size_t h = 1; h < table->histories.size; h++) {
    if (l->sizes.data[h] > 0) CHL_TRY(complete_record(l, h));
  }
  return CHL_OK;
}

static chl_status write_cells(chl_output *out, const chl_ints *cells) {
  const int64_t count = (int64_t)cells->size;
  chl_write_token(out, "<LmStates>");
  chl_output_char(out, sizeof count);
  chl_output_write(out, &count, sizeof count);
  for (size_t i = 0; i < cells->size; i += RUN_SIZE) {
    chl_output_write(out, cells->data + i, CHL_MIN(cells->size - i, RUN_SIZE) * sizeof(int32_t));
    CHL_TRY(chl_output_commit(out));
  }
  chl_write_token(out, "</LmStates>");
  return CHL_OK;
}

static chl_status write_unigrams(chl_output *out, const layout *l, int32_t num_labels) {
  chl_write_token(out, "<LmUnigram>");
  chl_write_int32(out, num_labels);
  size_t next = 0;
  for (int32_t label = 0; label < num_labels; label++) {
    const bool is_word =
        next < l->unigram_places.size && l->table->ngrams.data[next].label == label;
    const int64_t address = is_word ? (int64_t)l->unigram_places.data[next++] + 1 : 0;
    chl_output_write(out, &address, sizeof address);
    CHL_TRY(chl_output_commit(out));
  }
  chl_write_token(out, "</LmUnigram>");
  return CHL_OK;
}

static chl_status write_model(chl_output *out, layout *l, const chl_lm_labels *labels,
                              int32_t unknown) {
  const chl_ngram_table *table = l->table;
  const int32_t highest = CHL_MAX(table->ngrams.data[table->begin.data[1] - 1].label, unknown);
  if (highest > CHL_MAX_CONST_ARPA_LABEL) {
    return chl_fail(CHL_LIMIT, "the label %d is over the limit of %d", highest,
                    CHL_MAX_CONST_ARPA_LABEL);
  }
  CHL_TRY(lay_out(l));
  out->binary = true;
  chl_write_header(out);
  chl_write_token(out, "<ConstArpaLm>");
  chl_write_token(out, "<LmInfo>");
  const int32_t facts[] = {labels->sentence_begin, labels->sentence_end, unknown, table->order};
  for (size_t i = 0; i < CHL_COUNT(facts); i++) chl_write_int32(out, facts[i]);
  chl_write_token(out, "</LmInfo>");
  CHL_TRY(write_cells(out, &l->cells));
  CHL_TRY(write_unigrams(out, l, highest + 1));
  chl_write_token(out, "<LmOverflow>");
  chl_write_int32(out, 0);
  chl_write_token(out, "</LmOverflow>");
  chl_write_token(out, "</ConstArpaLm>");
  return out->status;
}

chl_status chl_write_const_arpa(chl_output *out, const chl_ngram_table *table,
                                const chl_lm_labels *labels, int32_t unknown) {
  layout l = {.table = table};
  const chl_status status = write_model(out, &l, labels, unknown);
  chl_vec_clear(&l.sizes);
  chl_vec_clear(&l.places);
  chl_vec_clear(&l.unigram_places);
  chl_vec_clear(&l.cells);
  return status;
}
