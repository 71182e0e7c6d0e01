#include "lang/lexicon.h"

chl_status chl_lexicon_add(chl_lexicon *lexicon, const char *word, size_t word_length,
                           chl_span phones, chl_pronunciation details) {
  CHL_TRY(chl_intern_add(&details.word, &lexicon->words, word, word_length));
  details.begin = lexicon->symbols.size;
  details.length = (int32_t)phones.size;
  CHL_TRY(chl_vec_append(&lexicon->symbols, phones.data, phones.size));
  return chl_vec_push(&lexicon->pronunciations, details);
}

// Keeps the first of equal pronunciations of a word, with the highest of their probabilities.
static chl_status drop_repeats(chl_lexicon *lexicon, chl_intern *seen, chl_ints *key) {
  chl_pronunciation *all = lexicon->pronunciations.data;
  for (size_t i = 0; i < lexicon->pronunciations.size; i++) {
    const chl_span phones = chl_lexicon_phones(lexicon, &all[i]);
    CHL_TRY(chl_vec_assign(key, phones.data, phones.size));
    CHL_TRY(chl_vec_push(key, all[i].word));
    const int32_t known = chl_intern_count(seen);
    int32_t id;
    CHL_TRY(chl_intern_add(&id, seen, key->data, key->size * sizeof *key->data));
    if (id == known) all[id] = all[i];
    all[id].probability = fmaxf(all[id].probability, all[i].probability);
  }
  lexicon->pronunciations.size = (size_t)chl_intern_count(seen);
  return CHL_OK;
}

// A stable counting sort.
static chl_status group_by_word(chl_lexicon *lexicon) {
  const size_t num_words = (size_t)chl_intern_count(&lexicon->words);
  const size_t count = lexicon->pronunciations.size;
  lexicon->word_begin.size = 0;
  CHL_TRY(chl_vec_resize_zeroed(&lexicon->word_begin, num_words + 1));
  chl_pronunciation *sorted = chl_alloc(count, sizeof *sorted), *all = lexicon->pronunciations.data;
  if (sorted == NULL) return CHL_NOMEM;
  size_t *begin = lexicon->word_begin.data;
  for (size_t i = 0; i < count; i++) begin[all[i].word]++;
  for (size_t w = 0; w < num_words; w++) begin[w + 1] += begin[w];
  for (size_t i = count; i-- > 0;) sorted[--begin[all[i].word]] = all[i];
  chl_free(all);
  lexicon->pronunciations.data = sorted;
  lexicon->pronunciations.capacity = count;
  return CHL_OK;
}

chl_status chl_lexicon_finish(chl_lexicon *lexicon) {
  chl_intern seen = {0};
  chl_ints key = {0};
  const chl_status status = drop_repeats(lexicon, &seen, &key);
  chl_intern_clear(&seen);
  chl_vec_clear(&key);
  CHL_TRY(status);
  return group_by_word(lexicon);
}

static chl_status mark_position(int32_t *phone, chl_lexicon *lexicon, char position,
                                const chl_intern *names, chl_chars *name) {
  size_t length;
  const char *plain = chl_intern_key(&lexicon->phones, *phone, &length);
  const char suffix[] = {'_', position};
  CHL_TRY(chl_vec_assign(name, plain, length));
  CHL_TRY(chl_vec_append(name, suffix, sizeof suffix));
  if (chl_intern_find(names, name->data, name->size) < 0) return CHL_OK;
  return chl_intern_add(phone, &lexicon->phones, name->data, name->size);
}

chl_status chl_mark_word_positions(chl_lexicon *lexicon, const chl_intern *names) {
  chl_chars name = {0};
  chl_status status = CHL_OK;
  for (size_t p = 0; p < lexicon->pronunciations.size; p++) {
    const chl_pronunciation *entry = &lexicon->pronunciations.data[p];
    for (int32_t i = 0; i < entry->length && status == CHL_OK; i++) {
      const char position = "IBES"[(i == 0) + 2 * (i == entry->length - 1)];
      status =
          mark_position(&lexicon->symbols.data[entry->begin + i], lexicon, position, names, &name);
    }
  }
  chl_vec_clear(&name);
  return status;
}

void chl_lexicon_clear(chl_lexicon *lexicon) {
  chl_intern_clear(&lexicon->words);
  chl_intern_clear(&lexicon->phones);
  chl_vec_clear(&lexicon->symbols);
  chl_vec_clear(&lexicon->pronunciations);
  chl_vec_clear(&lexicon->word_begin);
  lexicon->origin = (chl_origin){0};
}
