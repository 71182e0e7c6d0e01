#include "lm/word_labels.h"

#include <stdio.h>

#include "base/log.h"
#include "base/macros.h"
#include "base/number.h"
#include "io/text.h"

enum { MAX_EXAMPLES = 3 };

typedef struct {
  size_t count;
  char examples[MAX_EXAMPLES * (CHL_QUOTE_SIZE + 2)];
} word_tally;

static const char *quote(char out[CHL_QUOTE_SIZE], const char *word) {
  return chl_quote(out, (chl_word){word, strlen(word)});
}

static void tally(word_tally *words, const char *word) {
  if (words->count++ >= MAX_EXAMPLES) return;
  char quoted[CHL_QUOTE_SIZE];
  const size_t used = strlen(words->examples);
  snprintf(words->examples + used, sizeof words->examples - used, "%s%s", used > 0 ? ", " : "",
           quote(quoted, word));
}

static int32_t highest_label(const chl_symbols *table) {
  int32_t highest = -1;
  for (int32_t i = 0; i < chl_symbols_count(table); i++) {
    highest = CHL_MAX(highest, chl_symbols_id_at(table, i));
  }
  return highest;
}

static chl_status find_or_add(int32_t *label, chl_symbols *table, const char *symbol,
                              int32_t *highest) {
  *label = chl_symbols_id(table, symbol);
  if (*label >= 0) return CHL_OK;
  if (*highest == INT32_MAX) return chl_fail(CHL_LIMIT, "the symbol table has no label left");
  *label = ++*highest;
  return chl_symbols_add(table, symbol, *label);
}

chl_status chl_find_or_add_symbol(int32_t *label, chl_symbols *table, const char *symbol) {
  int32_t highest = highest_label(table);
  return find_or_add(label, table, symbol, &highest);
}

static chl_status find_label(int32_t *label, const chl_lm_labels *labels, const char *word,
                             int32_t *highest) {
  char quoted[CHL_QUOTE_SIZE];
  if (labels->symbols == NULL) {
    // Only one spelling of a number is taken, so that no two words have one label.
    char plain[CHL_NUMBER_SIZE] = "";
    if (chl_parse_int32(label, word, strlen(word)) && *label >= 0) chl_format_int(plain, *label);
    if (strcmp(plain, word) != 0) {
      return chl_fail(CHL_FORMAT, "with no symbol table words must be numbers, but one is %s",
                      quote(quoted, word));
    }
  } else if (labels->adds_words) {
    CHL_TRY(find_or_add(label, labels->symbols, word, highest));
  } else {
    *label = chl_symbols_id(labels->symbols, word);
  }
  if (*label != 0 && *label != labels->reserved) return CHL_OK;
  return chl_fail(CHL_FORMAT, "the word %s is %s", quote(quoted, word),
                  *label == 0 ? "epsilon" : "the disambiguation symbol");
}

// Whether the table has the word in capitals, or in small letters, of ASCII.
static bool has_other_case(const chl_symbols *table, const char *word) {
  char upper[256] = "", lower[256] = "";
  for (size_t i = 0; word[i] != '\0' && i + 1 < sizeof upper; i++) {
    const bool is_letter = (word[i] | 32) >= 'a' && (word[i] | 32) <= 'z';
    upper[i] = (char)(is_letter ? word[i] & ~32 : word[i]);
    lower[i] = (char)(is_letter ? word[i] | 32 : word[i]);
  }
  return chl_symbols_id(table, upper) >= 0 || chl_symbols_id(table, lower) >= 0;
}

static chl_status report_unlabelled(const chl_ints *found, const chl_intern *words,
                                    const chl_lm_labels *labels, const char *name) {
  word_tally missing = {0}, miscased = {0};
  size_t num_kept = 0;
  for (int32_t w = 0; w < chl_intern_count(words); w++) {
    const int32_t label = found->data[w];
    const char *word = chl_intern_key(words, w, NULL);
    if (label == CHL_NO_LABEL) {
      tally(&missing, word);
      if (has_other_case(labels->symbols, word)) tally(&miscased, word);
    } else {
      num_kept += label != labels->sentence_begin && label != labels->sentence_end;
    }
  }
  const char *table = labels->symbols->origin.text;
  if (miscased.count > num_kept) {
    return chl_fail(
        CHL_INVALID,
        "the model and the symbol table%s differ in case: %zu words, such as %s, are in "
        "capitals in one and in small letters in the other",
        table, miscased.count, miscased.examples);
  }
  if (missing.count == 0) return CHL_OK;
  if (num_kept == 0) {
    return chl_fail(CHL_INVALID, "the symbol table%s has none of the model's words, such as %s",
                    table, missing.examples);
  }
  chl_warn("%s: left out %zu words that the symbol table%s lacks, such as %s", name, missing.count,
           table, missing.examples);
  return CHL_OK;
}

static void report_unused(const chl_intern *words, const chl_symbols *table, const char *name) {
  word_tally unused = {0};
  for (int32_t i = 0; i < chl_symbols_count(table); i++) {
    size_t length;
    const char *word = chl_intern_key(&table->names, i, &length);
    if (chl_symbols_id_at(table, i) == 0 || word[0] == '#') continue;
    if (chl_intern_find(words, word, length) < 0) tally(&unused, word);
  }
  if (unused.count == 0) return;
  chl_info("%s: the model lacks %zu words of the symbol table%s, such as %s", name, unused.count,
           table->origin.text, unused.examples);
}

chl_status chl_label_words(chl_ints *out, const chl_intern *words, const chl_lm_labels *labels,
                           const char *name) {
  CHL_TRY(chl_vec_resize(out, (size_t)chl_intern_count(words)));
  int32_t highest = labels->adds_words ? highest_label(labels->symbols) : 0;
  for (int32_t w = 0; w < chl_intern_count(words); w++) {
    CHL_TRY(find_label(&out->data[w], labels, chl_intern_key(words, w, NULL), &highest));
  }
  if (labels->symbols == NULL || labels->adds_words) return CHL_OK;
  CHL_TRY(report_unlabelled(out, words, labels, name));
  report_unused(words, labels->symbols, name);
  return CHL_OK;
}
