#include "lat/references.h"

chl_status chl_references_add(chl_references *references, const char *key, chl_span words) {
  int32_t index;
  CHL_TRY(chl_intern_add(&index, &references->keys, key, strlen(key)));
  if ((size_t)index != references->ends.size) return chl_fail(CHL_INVALID, "the key is repeated");
  CHL_TRY(chl_vec_append(&references->words, words.data, words.size));
  CHL_TRY(chl_vec_push(&references->is_scored, false));
  return chl_vec_push(&references->ends, references->words.size);
}

void chl_references_clear(chl_references *references) {
  chl_intern_clear(&references->keys);
  chl_vec_clear(&references->words);
  chl_vec_clear(&references->ends);
  chl_vec_clear(&references->is_scored);
}

static int32_t index_of(const chl_references *references, const char *key) {
  return chl_intern_find(&references->keys, key, strlen(key));
}

static chl_span words_at(const chl_references *references, int32_t index) {
  const size_t begin = index == 0 ? 0 : references->ends.data[index - 1];
  const size_t size = references->ends.data[index] - begin;
  return (chl_span){size == 0 ? NULL : references->words.data + begin, size};
}

chl_status chl_references_find(chl_span *words, const chl_references *references, const char *key) {
  const int32_t index = index_of(references, key);
  if (index < 0) return chl_fail(CHL_INVALID, "there is no reference for it");
  *words = words_at(references, index);
  return CHL_OK;
}

chl_status chl_references_mark_scored(chl_references *references, const char *key) {
  bool *is_scored = &references->is_scored.data[index_of(references, key)];
  if (*is_scored) return chl_fail(CHL_INVALID, "the key is repeated");
  *is_scored = true;
  return CHL_OK;
}

chl_status chl_references_settle(int64_t *num_absent, chl_wer *totals, size_t num_totals,
                                 const chl_references *references, chl_absence_mode mode) {
  *num_absent = 0;
  for (int32_t index = 0; index < chl_intern_count(&references->keys); index++) {
    if (references->is_scored.data[index]) continue;
    ++*num_absent;
    if (mode == CHL_REFUSE_ABSENT) {
      return chl_fail(CHL_INVALID, "there is no usable lattice for %s",
                      (const char *)chl_intern_key(&references->keys, index, NULL));
    }
    const int64_t length = (int64_t)words_at(references, index).size;
    for (size_t i = 0; mode == CHL_DELETE_ABSENT && i < num_totals; i++) {
      chl_wer_add(&totals[i], &(chl_word_errors){.deletions = length, .words = length});
    }
  }
  return CHL_OK;
}
