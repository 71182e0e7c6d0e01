#include "search/vocabulary.h"

#include <stdio.h>

#include "base/log.h"
#include "base/macros.h"

const char *chl_vocabulary_word(const chl_vocabulary *vocabulary, int32_t word) {
  const int32_t listed = chl_vocabulary_lm_words(vocabulary);
  if (word <= listed) return chl_lm_word(vocabulary->lm, word - 1);
  return chl_intern_key(&vocabulary->other_words, word - listed - 1, NULL);
}

int32_t chl_vocabulary_find(const chl_vocabulary *vocabulary, const char *text, size_t length) {
  const int32_t other = chl_intern_find(&vocabulary->other_words, text, length);
  if (other >= 0) return chl_vocabulary_lm_words(vocabulary) + other + 1;
  return vocabulary->lm != NULL ? chl_lm_find_word(vocabulary->lm, text, length) + 1 : 0;
}

float chl_vocabulary_unigram_cost(const chl_vocabulary *vocabulary, int32_t word) {
  const chl_lm *lm = vocabulary->lm;
  if (lm == NULL) return 0;
  if (word <= lm->num_words) return lm->arcs[word - 1].cost;
  return lm->unknown != CHL_NO_WORD ? lm->arcs[lm->unknown].cost : CHL_UNLISTED_WORD_COST;
}

void chl_misfits_add(chl_misfits *misfits, const char *word) {
  enum { MAX_EXAMPLES = 3, MAX_LENGTH = 40 };
  if (misfits->count++ >= MAX_EXAMPLES) return;
  size_t length = strnlen(word, MAX_LENGTH);
  while (length > 0 && (word[length] & 0xc0) == 0x80) length--;
  const size_t used = strlen(misfits->examples);
  snprintf(misfits->examples + used, sizeof misfits->examples - used, "%s\"%.*s\"",
           used > 0 ? ", " : "", (int)length, word);
}

// Of the UTF-8 character that begins the text.
static size_t character_length(const char *text) {
  size_t length = 1;
  while ((text[length] & 0xc0) == 0x80) length++;
  return length;
}

static chl_status gather_characters(chl_vocabulary *vocabulary) {
  for (int32_t unit = 0; unit < chl_units_count(vocabulary->units); unit++) {
    const char *text = chl_unit_text(vocabulary->units, unit);
    const bool is_text = vocabulary->units->info.data[unit].role == CHL_UNIT_TEXT;
    if (!is_text || strpbrk(text, " \t\n\v\f\r") != NULL) text = "";
    CHL_TRY(chl_vec_push(&vocabulary->texts, (const uint8_t *)text));
    while (*text != '\0') {
      const size_t length = character_length(text);
      int32_t id;
      CHL_TRY(chl_intern_add(&id, &vocabulary->characters, text, length));
      if ((uint8_t)*text < 128) vocabulary->has_ascii[(uint8_t)*text] = true;
      text += length;
    }
  }
  return CHL_OK;
}

// Returns the text's length, or 0 if it has a character that no token has.
static size_t spellable_length(const chl_vocabulary *vocabulary, const char *text) {
  const char *next = text;
  while (*next != '\0') {
    if ((uint8_t)*next < 128) {
      if (!vocabulary->has_ascii[(uint8_t)*next++]) return 0;
      continue;
    }
    const size_t length = character_length(next);
    if (chl_intern_find(&vocabulary->characters, next, length) < 0) return 0;
    next += length;
  }
  return (size_t)(next - text);
}

chl_status chl_vocabulary_spell(chl_tree_entries *list, chl_spellings *scratch,
                                const chl_vocabulary *vocabulary, const char *text, int32_t word,
                                float expected_cost) {
  if (vocabulary->is_spelled) {
    const size_t length = spellable_length(vocabulary, text);
    return length > 0 ? chl_tree_entries_add_text(list, text, length, word, expected_cost) : CHL_OK;
  }
  CHL_TRY(chl_units_spell(scratch, vocabulary->units, text, strlen(text)));
  for (size_t i = 0; i < scratch->ways.size; i++) {
    const chl_spelling way = scratch->ways.data[i];
    CHL_TRY(chl_tree_entries_add(list, way.units, (chl_tree_word){word, way.cost}, expected_cost));
  }
  return CHL_OK;
}

typedef struct {
  chl_vocabulary *vocabulary;
  // Whether the words are the LM's, spelled with the units, or else the lexicon's.
  bool follows_lm;
  chl_tree_entries list, trial;
  chl_spellings spellings;
  chl_chars flipped;
  CHL_VEC(bool) is_usable;  // By word of the LM.
} builder;

static bool is_mark(const chl_lm *lm, int32_t word) {
  return word == lm->sentence_begin || word == lm->sentence_end || word == lm->unknown;
}

static chl_status add_word(builder *b, const char *text, int32_t word) {
  const size_t before = b->list.entries.size;
  const float cost = chl_vocabulary_unigram_cost(b->vocabulary, word);
  // A unigram of no probability may still have bigrams.
  CHL_TRY(chl_vocabulary_spell(&b->list, &b->spellings, b->vocabulary, text, word,
                               cost < INFINITY ? cost : CHL_UNLISTED_WORD_COST));
  if ((size_t)word <= b->is_usable.size)
    b->is_usable.data[word - 1] = b->list.entries.size > before;
  return CHL_OK;
}

static chl_status add_lm_words(builder *b) {
  const chl_lm *lm = b->vocabulary->lm;
  CHL_TRY(chl_vec_reserve(&b->list.entries, lm->num_words));
  CHL_TRY(chl_vec_reserve(&b->list.symbols, lm->word_begin[lm->num_words]));
  for (int32_t word = 0; word < lm->num_words; word++) {
    if (!is_mark(lm, word)) CHL_TRY(add_word(b, chl_lm_word(lm, word), word + 1));
  }
  return CHL_OK;
}

static chl_status add_lexicon_words(chl_misfits *unlisted, builder *b) {
  chl_vocabulary *vocabulary = b->vocabulary;
  const chl_intern *words = &vocabulary->units->lexicon.words;
  for (int32_t i = 0; i < chl_intern_count(words); i++) {
    size_t length;
    const char *text = chl_intern_key(words, i, &length);
    if (strcmp(text, "<s>") == 0 || strcmp(text, "</s>") == 0) continue;
    int32_t word = chl_vocabulary_find(vocabulary, text, length);
    if (word == 0) {
      CHL_TRY(chl_intern_add(&word, &vocabulary->other_words, text, length));
      word = chl_vocabulary_size(vocabulary);
      chl_misfits_add(unlisted, text);
    }
    CHL_TRY(add_word(b, text, word));
  }
  return CHL_OK;
}

// Whether the word could be used in capitals, or in small letters, as `first` is 'A' or 'a'.
static chl_status fits_in_case(bool *fits, builder *b, const char *text, char first) {
  CHL_TRY(chl_vec_assign(&b->flipped, text, strlen(text) + 1));
  for (char *c = b->flipped.data; *c != '\0'; c++) {
    if ((*c | 0x20) >= 'a' && (*c | 0x20) <= 'z') *c = (char)(first + (*c | 0x20) - 'a');
  }
  if (!b->follows_lm) {
    const chl_intern *words = &b->vocabulary->units->lexicon.words;
    *fits = chl_intern_find(words, b->flipped.data, b->flipped.size - 1) >= 0;
    return CHL_OK;
  }
  b->trial.entries.size = b->trial.symbols.size = 0;
  CHL_TRY(chl_vocabulary_spell(&b->trial, &b->spellings, b->vocabulary, b->flipped.data, 0, 0));
  *fits = b->trial.entries.size > 0;
  return CHL_OK;
}

// Fails if more words would fit in another case than fit as they are.
static chl_status check_case(builder *b, size_t num_usable, const char *other) {
  const chl_lm *lm = b->vocabulary->lm;
  static const char *const names[] = {"capitals", "small letters"};
  for (int wanted = 0; wanted < 2; wanted++) {
    size_t num_mended = 0;
    for (int32_t word = 0; word < lm->num_words; word++) {
      bool fits = false;
      if (b->is_usable.data[word] || is_mark(lm, word)) continue;
      CHL_TRY(fits_in_case(&fits, b, chl_lm_word(lm, word), "Aa"[wanted]));
      num_mended += fits;
    }
    if (num_mended <= num_usable) continue;
    return chl_fail(CHL_INVALID, "the LM%s is in %s and %s in %s; change one to the other's case",
                    lm->origin.text, names[1 - wanted], other, names[wanted]);
  }
  return CHL_OK;
}

static chl_status check_lm_words(builder *b) {
  const chl_lm *lm = b->vocabulary->lm;
  const chl_units *units = b->vocabulary->units;
  chl_misfits lost = {0};
  size_t num_usable = 0;
  for (int32_t word = 0; word < lm->num_words; word++) {
    if (is_mark(lm, word)) continue;
    num_usable += b->is_usable.data[word];
    if (!b->is_usable.data[word]) chl_misfits_add(&lost, chl_lm_word(lm, word));
  }
  if (lost.count == 0) return CHL_OK;
  char other[sizeof(chl_origin) + 16];
  snprintf(other, sizeof other, "the %s%s", b->follows_lm ? "tokens" : "lexicon",
           b->follows_lm ? units->origin.text : units->lexicon.origin.text);
  const char *fault = b->follows_lm ? "cannot be spelled with" : "are not in";
  if (lost.count > num_usable) CHL_TRY(check_case(b, num_usable, other));
  if (num_usable == 0) {
    return chl_fail(CHL_INVALID,
                    "all the words of the LM%s, such as %s, %s %s; is one in capitals and the "
                    "other in small letters?",
                    lm->origin.text, lost.examples, fault, other);
  }
  chl_warn("%zu of the %zu words of the LM%s %s %s, such as %s", lost.count,
           lost.count + num_usable, lm->origin.text, fault, other, lost.examples);
  return CHL_OK;
}

static chl_status build(builder *b) {
  chl_vocabulary *vocabulary = b->vocabulary;
  const chl_lm *lm = vocabulary->lm;
  chl_misfits unlisted = {0};
  CHL_TRY(chl_vec_resize_zeroed(&b->is_usable, (size_t)chl_vocabulary_lm_words(vocabulary)));
  if (vocabulary->is_spelled) CHL_TRY(gather_characters(vocabulary));
  if (b->follows_lm) {
    CHL_TRY(add_lm_words(b));
  } else if (!vocabulary->is_spelled) {
    CHL_TRY(add_lexicon_words(&unlisted, b));
  }
  if (lm != NULL) CHL_TRY(check_lm_words(b));
  if (lm != NULL && unlisted.count > 0) {
    chl_warn("%zu words of the lexicon%s are not in the LM%s, such as %s; each takes %s",
             unlisted.count, vocabulary->units->lexicon.origin.text, lm->origin.text,
             unlisted.examples,
             lm->unknown != CHL_NO_WORD ? "the score of <unk>" : "a unigram probability of 1e-7");
  }
  if (!vocabulary->is_spelled && b->list.entries.size == 0) {
    return chl_fail(CHL_INVALID, "these units need a lexicon or an LM to make words");
  }
  if (vocabulary->is_spelled && lm != NULL) {
    CHL_TRY(chl_letter_model_estimate(&vocabulary->letters, &b->list));
  }
  return chl_prefix_tree_build(&vocabulary->tree, &b->list);
}

chl_status chl_vocabulary_init(chl_vocabulary *out, const chl_units *units, const chl_lm *lm) {
  if (units->topology == CHL_UNITS_GENERAL) {
    return chl_fail(CHL_INVALID,
                    "these units%s have right context or another HMM, so they need a compiled "
                    "graph: make one with mkgraph, and search it with latgen-faster-mapped or "
                    "Decoder.from_graph",
                    units->origin.text);
  }
  const bool is_ctc = units->topology == CHL_UNITS_CTC;
  // Training lists how it cut its words into pieces; that list does not limit the vocabulary.
  const bool has_own_lexicon =
      units->lexicon.pronunciations.size > 0 && !(units->training != NULL && units->has_pieces);
  *out = (chl_vocabulary){
      .units = units, .lm = lm, .is_spelled = is_ctc && units->spells && !has_own_lexicon};
  builder b = {.vocabulary = out,
               .follows_lm = lm != NULL && (is_ctc ? out->is_spelled : units->spells)};
  const chl_status status = build(&b);
  chl_tree_entries_clear(&b.list);
  chl_tree_entries_clear(&b.trial);
  chl_spellings_clear(&b.spellings);
  chl_vec_clear(&b.flipped);
  chl_vec_clear(&b.is_usable);
  return status;
}

void chl_vocabulary_clear(chl_vocabulary *vocabulary) {
  chl_prefix_tree_clear(&vocabulary->tree);
  chl_vec_clear(&vocabulary->letters.costs);
  chl_vec_clear(&vocabulary->texts);
  chl_intern_clear(&vocabulary->other_words);
  chl_intern_clear(&vocabulary->characters);
  *vocabulary = (chl_vocabulary){0};
}
