// From a word to its units.
#include <strings.h>

#include "base/macros.h"
#include "lang/units.h"

static chl_status look_up(chl_spellings *out, const chl_lexicon *lexicon, int32_t word) {
  for (size_t i = lexicon->word_begin.data[word]; i < lexicon->word_begin.data[word + 1]; i++) {
    const chl_pronunciation *entry = &lexicon->pronunciations.data[i];
    const float cost = entry->probability == 1 ? 0 : -logf(entry->probability);
    CHL_TRY(chl_vec_push(&out->ways, (chl_spelling){chl_lexicon_phones(lexicon, entry), cost}));
  }
  return CHL_OK;
}

// The unit that spells text[at, end), if the rest of the text can be spelled after it.
static int32_t unit_between(const chl_units *units, const chl_chars *text, size_t at, size_t end,
                            const int32_t *chosen) {
  if (end < text->size && chosen[end] == CHL_NO_UNIT) return CHL_NO_UNIT;
  const int32_t unit = chl_intern_find(&units->names, text->data + at, end - at);
  if (unit == CHL_NO_UNIT) return CHL_NO_UNIT;
  const bool opens_pieces = at == 0 && units->has_pieces && unit == units->separator;
  return opens_pieces || units->info.data[unit].role == CHL_UNIT_TEXT ? unit : CHL_NO_UNIT;
}

static size_t furthest_end(const chl_units *units, const chl_chars *text, size_t at) {
  const size_t longest = (size_t)units->longest_text + (at == 0 ? strlen(CHL_WORD_MARK) : 0);
  return CHL_MIN(text->size, at + longest);
}

// Sets `scratch` to the text that units must spell, and `spelled` to the longest unit that can
// begin at each of its bytes.
static chl_status find_longest_units(chl_spellings *out, const chl_units *units, const char *word,
                                     size_t length) {
  chl_chars *text = &out->scratch;
  CHL_TRY(chl_vec_assign(text, CHL_WORD_MARK, units->has_pieces ? strlen(CHL_WORD_MARK) : 0));
  CHL_TRY(chl_vec_append(text, word, length));
  CHL_TRY(chl_vec_resize(&out->spelled, text->size));
  int32_t *chosen = out->spelled.data;
  for (size_t at = text->size; at-- > 0;) {
    chosen[at] = CHL_NO_UNIT;
    for (size_t end = furthest_end(units, text, at); end > at && chosen[at] == CHL_NO_UNIT; end--) {
      chosen[at] = unit_between(units, text, at, end, chosen);
    }
  }
  return CHL_OK;
}

static chl_status spell_with_tokens(chl_spellings *out, const chl_units *units, const char *word,
                                    size_t length) {
  CHL_TRY(find_longest_units(out, units, word, length));
  int32_t *chosen = out->spelled.data;
  if (chosen[0] == CHL_NO_UNIT) return CHL_OK;
  size_t count = 0;
  for (size_t at = 0, step; at < out->scratch.size; at += step) {
    const int32_t unit = chosen[at];
    chl_intern_key(&units->names, unit, &step);
    if (unit != units->separator) chosen[count++] = unit;
  }
  return chl_vec_push(&out->ways, (chl_spelling){{chosen, count}, 0});
}

chl_status chl_units_spell(chl_spellings *out, const chl_units *units, const char *word,
                           size_t length) {
  out->ways.size = 0;
  const int32_t id = chl_intern_find(&units->lexicon.words, word, length);
  if (id >= 0) return look_up(out, &units->lexicon, id);
  return units->spells && length > 0 ? spell_with_tokens(out, units, word, length) : CHL_OK;
}

chl_status chl_units_place_pieces(chl_placed_pieces *out, chl_spellings *scratch,
                                  const chl_units *units, const char *word, size_t length) {
  scratch->ways.size = 0;
  CHL_TRY(find_longest_units(scratch, units, word, length));
  const chl_chars *text = &scratch->scratch;
  for (size_t at = 0; at < text->size; at++) {
    for (size_t end = at + 1; end <= furthest_end(units, text, at); end++) {
      const int32_t unit = unit_between(units, text, at, end, scratch->spelled.data);
      if (unit != CHL_NO_UNIT) CHL_TRY(chl_vec_push(out, (chl_placed_piece){unit, at, end}));
    }
  }
  return CHL_OK;
}

void chl_spellings_clear(chl_spellings *spellings) {
  chl_vec_clear(&spellings->ways);
  chl_vec_clear(&spellings->spelled);
  chl_vec_clear(&spellings->scratch);
}

static bool spells_its_word(const chl_units *units, const chl_pronunciation *entry) {
  const char *rest = chl_intern_key(&units->lexicon.words, entry->word, NULL);
  const chl_span phones = chl_lexicon_phones(&units->lexicon, entry);
  for (size_t i = 0; i < phones.size; i++) {
    const char *text = chl_unit_text(units, phones.data[i]);
    if (strncasecmp(rest, text, strlen(text)) != 0) return false;
    rest += strlen(text);
  }
  return *rest == '\0';
}

bool chl_lexicon_is_spelled(const chl_units *units) {
  size_t spelled = 0;
  for (size_t i = 0; i < units->lexicon.pronunciations.size; i++) {
    spelled += spells_its_word(units, &units->lexicon.pronunciations.data[i]);
  }
  return 2 * spelled >= units->lexicon.pronunciations.size;
}
