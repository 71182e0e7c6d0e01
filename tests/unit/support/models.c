#include "support/models.h"

#include <math.h>

#include "io/output.h"
#include "support/check.h"

chl_status lm_from_text(chl_lm *out, const char *arpa) {
  chl_input in;
  chl_input_open_memory(&in, arpa, strlen(arpa));
  return chl_lm_read_input(out, &in);
}

static const listed_ngram *find(const listed_model *model, const int32_t *words, int32_t count) {
  for (size_t i = 0; i < model->ngrams.size; i++) {
    const listed_ngram *ngram = &model->ngrams.data[i];
    if (ngram->order == count && memcmp(ngram->words, words, (size_t)count * sizeof *words) == 0) {
      return ngram;
    }
  }
  return NULL;
}

double listed_cost(const listed_model *model, const int32_t *words, int32_t count) {
  double logarithm = 0;
  for (; count > model->order; count--) words++;
  for (; find(model, words, count) == NULL; words++, count--) {
    const listed_ngram *history = find(model, words, count - 1);
    if (history != NULL) logarithm += history->backoff;
  }
  return -M_LN10 * (logarithm + find(model, words, count)->logarithm);
}

static int32_t below(chl_random *random, int32_t limit) {
  return (int32_t)chl_random_below(random, (uint64_t)limit);
}

// The word of a unigram is `index`.
static listed_ngram random_ngram(chl_random *random, int32_t order, int32_t count, int32_t index) {
  listed_ngram ngram = {.order = order, .logarithm = -below(random, 2000) / 1000.0};
  if (below(random, 3) > 0) ngram.backoff = 0.2 - below(random, 1000) / 1000.0;
  for (int32_t i = 0; i < order; i++) ngram.words[i] = LISTED_FIRST_WORD + below(random, count);
  if (below(random, 4) == 0) ngram.words[0] = LISTED_BEGIN;
  if (below(random, 6) == 0) ngram.words[order - 1] = LISTED_END;
  if (order == 1) ngram.words[0] = index;
  return ngram;
}

static void write_ngram(chl_output *text, const listed_ngram *ngram, const char *const *names) {
  static const char *const marks[] = {"<s>", "</s>"};
  chl_output_printf(text, "%g", ngram->logarithm);
  for (int32_t i = 0; i < ngram->order; i++) {
    const int32_t word = ngram->words[i];
    chl_output_printf(text, " %s",
                      word < LISTED_FIRST_WORD ? marks[word] : names[word - LISTED_FIRST_WORD]);
  }
  if (ngram->backoff != 0) chl_output_printf(text, " %g", ngram->backoff);
  chl_output_char(text, '\n');
}

listed_model random_model(chl_lm *compiled, chl_random *random, const char *const *names,
                          int32_t count, int32_t order) {
  listed_model model = {.order = order};
  chl_output text = {0};
  chl_output_text(&text, "\\data\\\n");
  for (int32_t n = 1; n <= order; n++) chl_output_printf(&text, "ngram %d=0\n", n);
  for (int32_t n = 1; n <= order; n++) {
    chl_output_printf(&text, "\\%d-grams:\n", n);
    for (int32_t i = 0; i < (n == 1 ? LISTED_FIRST_WORD + count : 2 * n * count); i++) {
      const listed_ngram ngram = random_ngram(random, n, count, i);
      if (find(&model, ngram.words, n) != NULL) continue;
      assert_ok(chl_vec_push(&model.ngrams, ngram));
      write_ngram(&text, &ngram, names);
    }
  }
  chl_output_write(&text, "\\end\\\n", 7);
  assert_ok(lm_from_text(compiled, (const char *)text.buffer.data));
  assert_ok(chl_output_close(&text, CHL_OK));
  return model;
}
