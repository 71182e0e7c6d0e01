#include "graph/transcript.h"

chl_status chl_spell_training_word(chl_spellings *out, bool *is_unknown, const chl_units *units,
                                   chl_word word) {
  out->ways.size = 0;
  if (!chl_is_tag(word.text, word.length) ||
      chl_intern_find(&units->lexicon.words, word.text, word.length) >= 0) {
    CHL_TRY(chl_units_spell(out, units, word.text, word.length));
  }
  *is_unknown = out->ways.size == 0;
  if (!*is_unknown || units->unknown == CHL_NO_UNIT) return CHL_OK;
  return chl_vec_push(&out->ways, (chl_spelling){{&units->unknown, 1}, 0});
}

static chl_span draw_way(const chl_spellings *spellings, chl_random *random) {
  const chl_spelling *ways = spellings->ways.data;
  size_t last = spellings->ways.size - 1;
  double total = 0;
  for (size_t i = 0; i <= last && last > 0; i++) total += expf(-ways[i].cost);
  double rest = last > 0 ? total * chl_random_uniform(random) : 0;
  while (last > 0 && (rest -= expf(-ways[last].cost)) > 0) last--;
  return ways[last].units;
}

static chl_status draw_silence(chl_ints *out, chl_random *random, const chl_units *units,
                               float probability) {
  if (units->silence == CHL_NO_UNIT || chl_random_uniform(random) >= probability) return CHL_OK;
  return chl_vec_push(out, units->silence);
}

chl_status chl_draw_units(chl_ints *out, chl_spellings *scratch, chl_random *random,
                          const chl_units *units, const char *transcript) {
  out->size = 0;
  bool is_first = true, is_unknown;
  for (chl_word word; chl_next_word(&word, &transcript);) {
    CHL_TRY(chl_spell_training_word(scratch, &is_unknown, units, word));
    if (scratch->ways.size == 0) continue;
    const chl_span way = draw_way(scratch, random);
    CHL_TRY(
        draw_silence(out, random, units, is_first ? units->edge_silence : units->inner_silence));
    if (chl_separator_precedes(units, way.data[0], is_first)) {
      CHL_TRY(chl_vec_push(out, units->separator));
    }
    CHL_TRY(chl_vec_append(out, way.data, way.size));
    is_first = false;
  }
  return draw_silence(out, random, units, is_first ? 1 : units->edge_silence);
}
