#include "lm/estimate.h"

#include <math.h>

#include "base/letters.h"
#include "base/macros.h"
#include "io/output.h"

enum { BEGIN, END };  // The ids of <s> and </s>.
enum { NUM_DISCOUNTS = 3 };

typedef struct chl_ngram_estimate {
  double count;
  double probability;
  double total, freed;  // As a history: the counts that follow it, and their discounts.
} estimate;

static chl_status add_count(chl_ngram_counts *counts, const int32_t *words, int32_t order,
                            double count) {
  chl_ngram_level *level = &counts->levels[order - 1];
  int32_t id;
  CHL_TRY(chl_intern_add(&id, &level->ngrams, words, (size_t)order * sizeof *words));
  if ((size_t)id == level->estimates.size) CHL_TRY(chl_vec_push(&level->estimates, (estimate){0}));
  level->estimates.data[id].count += count;
  return CHL_OK;
}

static chl_status add_sentence_marks(chl_ngram_counts *counts) {
  if (counts->order < 1 || counts->order > CHL_MAX_ESTIMATED_ORDER) {
    return chl_fail(CHL_INVALID, "the order must be from 1 to %d, not %d", CHL_MAX_ESTIMATED_ORDER,
                    counts->order);
  }
  int32_t id;
  CHL_TRY(chl_intern_add(&id, &counts->words, "<s>", strlen("<s>")));
  CHL_TRY(add_count(counts, &id, 1, 0));
  return chl_intern_add(&id, &counts->words, "</s>", strlen("</s>"));
}

chl_status chl_ngram_counts_add(chl_ngram_counts *counts, const char *sentence) {
  if (chl_intern_count(&counts->words) == 0) CHL_TRY(add_sentence_marks(counts));
  chl_ints *ids = &counts->sentence;
  ids->size = 0;
  CHL_TRY(chl_vec_push(ids, BEGIN));
  for (const char *word; (word = chl_next_written_word(&sentence)) != NULL;) {
    int32_t id;
    CHL_TRY(chl_intern_add(&id, &counts->words, word, (size_t)(sentence - word)));
    if (id > END) CHL_TRY(chl_vec_push(ids, id));
  }
  CHL_TRY(chl_vec_push(ids, END));
  for (size_t end = 2; end <= ids->size; end++) {
    const size_t order = CHL_MIN(end, (size_t)counts->order);
    CHL_TRY(add_count(counts, ids->data + end - order, (int32_t)order, 1));
  }
  return CHL_OK;
}

static const int32_t *words_of(const chl_ngram_counts *counts, int32_t order, size_t id) {
  return chl_intern_key(&counts->levels[order - 1].ngrams, (int32_t)id, NULL);
}

// `empty` stands for the n-gram of no words.
static estimate *find(const chl_ngram_counts *counts, const int32_t *words, int32_t order,
                      estimate *empty) {
  if (order == 0) return empty;
  const chl_ngram_level *level = &counts->levels[order - 1];
  return &level->estimates
              .data[chl_intern_find(&level->ngrams, words, (size_t)order * sizeof *words)];
}

// discounts[k] is for a count of k, and the last for higher ones too. A small or repetitive text
// has too few rare n-grams for the formula, and gets half of each count instead.
static void find_discounts(double *discounts, const chl_ngram_level *level) {
  double having[NUM_DISCOUNTS + 2] = {0};
  for (size_t i = 0; i < level->estimates.size; i++) {
    const double count = level->estimates.data[i].count;
    if (count <= NUM_DISCOUNTS + 1) having[(int)count]++;
  }
  const double y = having[1] / (having[1] + 2 * having[2]);
  bool are_usable = true;
  discounts[0] = 0;
  for (int k = 1; k <= NUM_DISCOUNTS; k++) {
    discounts[k] = k - (k + 1) * y * having[k + 1] / having[k];
    are_usable &= discounts[k] > 0 && discounts[k] < k;
  }
  for (int k = 1; k <= NUM_DISCOUNTS && !are_usable; k++) discounts[k] = 0.5 * k;
}

static void interpolate(chl_ngram_counts *counts, int32_t order) {
  const chl_ngram_level *level = &counts->levels[order - 1];
  estimate *all = level->estimates.data;
  estimate empty = {.probability = 1.0 / (chl_intern_count(&counts->words) - 1)};
  double discounts[NUM_DISCOUNTS + 1];
  find_discounts(discounts, level);
  for (size_t i = 0; i < level->estimates.size; i++) {
    estimate *history = find(counts, words_of(counts, order, i), order - 1, &empty);
    history->total += all[i].count;
    history->freed += discounts[(int)fmin(all[i].count, NUM_DISCOUNTS)];
  }
  for (size_t i = 0; i < level->estimates.size; i++) {
    const int32_t *words = words_of(counts, order, i);
    const estimate *history = find(counts, words, order - 1, &empty);
    const double kept = all[i].count - discounts[(int)fmin(all[i].count, NUM_DISCOUNTS)];
    const double lower = find(counts, words + 1, order - 1, &empty)->probability;
    all[i].probability = (kept + history->freed * lower) / history->total;
  }
}

static chl_status write_arpa(chl_output *out, const chl_ngram_counts *counts) {
  chl_output_text(out, "\\data\\\n");
  for (int32_t order = 1; order <= counts->order; order++) {
    chl_output_printf(out, "ngram %d=%zu\n", order, counts->levels[order - 1].estimates.size);
  }
  for (int32_t order = 1; order <= counts->order; order++) {
    chl_output_printf(out, "\n\\%d-grams:\n", order);
    const chl_ngram_level *level = &counts->levels[order - 1];
    for (size_t i = 0; i < level->estimates.size; i++) {
      const estimate *e = &level->estimates.data[i];
      chl_output_real(out, e->count > 0 ? log10(e->probability) : -99, 7);
      for (int32_t k = 0; k < order; k++) {
        chl_output_char(out, k == 0 ? '\t' : ' ');
        chl_output_text(out, chl_intern_key(&counts->words, words_of(counts, order, i)[k], NULL));
      }
      if (e->total > 0) {
        chl_output_char(out, '\t');
        chl_output_real(out, log10(e->freed / e->total), 7);
      }
      chl_output_char(out, '\n');
      CHL_TRY(chl_output_commit(out));
    }
  }
  chl_output_text(out, "\n\\end\\\n");
  return chl_output_commit(out);
}

chl_status chl_write_estimated_arpa(const char *wxfilename, chl_ngram_counts *counts,
                                    uint32_t flags) {
  if (chl_intern_count(&counts->words) <= END + 1)
    return chl_fail(CHL_INVALID, "the text has no words");
  for (int32_t order = counts->order; order > 1; order--) {
    for (size_t i = 0; i < counts->levels[order - 1].estimates.size; i++) {
      CHL_TRY(add_count(counts, words_of(counts, order, i) + 1, order - 1, 1));
    }
  }
  for (int32_t order = 1; order <= counts->order; order++) interpolate(counts, order);
  chl_output out;
  CHL_TRY(chl_output_open(&out, wxfilename, flags));
  return chl_output_close(&out, write_arpa(&out, counts));
}

void chl_ngram_counts_clear(chl_ngram_counts *counts) {
  chl_intern_clear(&counts->words);
  for (size_t n = 0; n < CHL_COUNT(counts->levels); n++) {
    chl_intern_clear(&counts->levels[n].ngrams);
    chl_vec_clear(&counts->levels[n].estimates);
  }
  chl_vec_clear(&counts->sentence);
}
