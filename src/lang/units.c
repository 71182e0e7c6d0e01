#include "lang/units.h"

#include "base/macros.h"

enum { MAX_COLUMNS = 1 << 21 };

static void free_training(chl_training_graphs *training) {
  if (training == NULL) return;
  chl_kaldi_system *kaldi = training->kaldi;
  if (kaldi != NULL) {
    chl_tree_clear(&kaldi->tree);
    chl_transition_model_clear(&kaldi->model);
    chl_vec_clear(&kaldi->tree_bytes);
    chl_vec_clear(&kaldi->model_bytes);
    chl_vec_clear(&kaldi->phones);
    chl_fst_clear(&kaldi->normalizer.fst);
    chl_free(kaldi);
  }
  chl_fst_clear(&training->denominator);
  chl_fst_clear(&training->unit_lm);
  chl_free(training);
}

chl_status chl_units_begin_training(chl_units *units, bool with_kaldi) {
  units->training = chl_alloc_zeroed(1, sizeof *units->training);
  if (units->training == NULL) return CHL_NOMEM;
  if (!with_kaldi) return CHL_OK;
  units->training->kaldi = chl_alloc_zeroed(1, sizeof *units->training->kaldi);
  return units->training->kaldi != NULL ? CHL_OK : CHL_NOMEM;
}

void chl_units_clear(chl_units *units) {
  chl_intern_clear(&units->names);
  chl_vec_clear(&units->info);
  chl_lexicon_clear(&units->lexicon);
  chl_vec_clear(&units->columns);
  free_training(units->training);
  *units = (chl_units){0};
}

void chl_units_reset(chl_units *units) {
  chl_units_clear(units);
  units->blank = units->separator = units->silence = units->unknown = CHL_NO_UNIT;
}

chl_status chl_units_add(chl_units *units, const char *name, size_t length, chl_unit_role role) {
  const int32_t next = chl_units_count(units);
  if (next == CHL_MAX_UNITS) return chl_fail(CHL_LIMIT, "there are over %d units", CHL_MAX_UNITS);
  if (length > CHL_MAX_UNIT_NAME) {
    return chl_fail(CHL_LIMIT, "unit %d has a name of over %d bytes", next, CHL_MAX_UNIT_NAME);
  }
  int32_t unit;
  CHL_TRY(chl_intern_add(&unit, &units->names, name, length));
  if (unit != next) {
    return chl_fail(CHL_INVALID, "\"%.*s\" is both token %d and token %d", (int)length, name, unit,
                    next);
  }
  const size_t mark = strlen(CHL_WORD_MARK);
  const bool is_marked = units->has_pieces && role == CHL_UNIT_TEXT && length >= mark &&
                         memcmp(name, CHL_WORD_MARK, mark) == 0;
  const int32_t skipped = is_marked ? (int32_t)mark : 0;
  if (role == CHL_UNIT_BLANK) units->blank = unit;
  if (role == CHL_UNIT_SEPARATOR) units->separator = unit;
  if (role == CHL_UNIT_SILENCE) units->silence = unit;
  if (role == CHL_UNIT_TEXT) {
    units->longest_text = CHL_MAX(units->longest_text, (int32_t)length - skipped);
  }
  return chl_vec_push(&units->info, (chl_unit_info){role, is_marked, skipped});
}

chl_status chl_units_set_topology(chl_units *units, chl_unit_topology topology,
                                  bool has_left_context) {
  const int64_t count = chl_units_count(units);
  const int64_t pairs = has_left_context ? (count + 1) * count : count;
  units->topology = topology;
  units->has_left_context = has_left_context;
  if (topology == CHL_UNITS_CTC) {
    units->num_columns = (int32_t)count;
    return units->blank != CHL_NO_UNIT ? CHL_OK : chl_fail(CHL_INVALID, "CTC needs a blank");
  }
  if (2 * pairs > MAX_COLUMNS) {
    return chl_fail(CHL_LIMIT,
                    "the biphones of %d units would need over %d outputs; use monophones",
                    (int)count, MAX_COLUMNS);
  }
  CHL_TRY(chl_vec_resize(&units->columns, (size_t)pairs));
  for (int32_t i = 0; i < pairs; i++) units->columns.data[i] = (chl_column_pair){2 * i, 2 * i + 1};
  units->num_columns = (int32_t)(2 * pairs);
  return CHL_OK;
}

// Lexicons for flashlight end each spelling with the separator; here it is implied.
static chl_status bind_pronunciation(chl_pronunciation *entry, chl_lexicon *lexicon,
                                     const chl_units *units) {
  int32_t *symbols = lexicon->symbols.data;
  for (size_t i = entry->begin; i < entry->begin + (size_t)entry->length; i++) {
    size_t length;
    const char *name = chl_intern_key(&lexicon->phones, symbols[i], &length);
    symbols[i] = chl_intern_find(&units->names, name, length);
    if (symbols[i] == CHL_NO_UNIT) {
      return chl_fail(CHL_INVALID, "the model%s has no unit \"%s\"", units->origin.text, name);
    }
    if (symbols[i] == units->blank) return chl_fail(CHL_INVALID, "\"%s\" is the blank", name);
  }
  for (; entry->length > 0 && symbols[entry->begin] == units->separator; entry->length--) {
    entry->begin++;
  }
  while (entry->length > 0 && symbols[entry->begin + entry->length - 1] == units->separator) {
    entry->length--;
  }
  return entry->length > 0 ? CHL_OK : chl_fail(CHL_INVALID, "it has nothing but separators");
}

static chl_status bind_lexicon(chl_lexicon *lexicon, const chl_units *units) {
  for (size_t i = 0; i < lexicon->pronunciations.size; i++) {
    chl_pronunciation *entry = &lexicon->pronunciations.data[i];
    CHL_TRY(chl_context(bind_pronunciation(entry, lexicon, units),
                        "the lexicon%s, line %u, word \"%s\"", lexicon->origin.text, entry->line,
                        (const char *)chl_intern_key(&lexicon->words, entry->word, NULL)));
  }
  chl_intern_clear(&lexicon->phones);
  return chl_lexicon_finish(lexicon);
}

chl_status chl_units_take_lexicon(chl_units *units, chl_lexicon *lexicon) {
  const chl_status status = bind_lexicon(lexicon, units);
  if (status == CHL_OK) CHL_SWAP(units->lexicon, *lexicon);
  chl_lexicon_clear(lexicon);
  return status;
}

chl_status chl_units_read_lexicon(chl_units *units, const char *rxfilename, uint32_t flags) {
  chl_lexicon lexicon = {0};
  CHL_TRY(chl_lexicon_read(&lexicon, rxfilename, CHL_LEXICON_DETECT, flags));
  if (units->training != NULL && units->training->kaldi != NULL) {
    const chl_status status = chl_mark_word_positions(&lexicon, &units->names);
    if (status != CHL_OK) chl_lexicon_clear(&lexicon);
    CHL_TRY(status);
  }
  CHL_TRY(chl_units_take_lexicon(units, &lexicon));
  // Tokens are taken for letters until a lexicon shows that they do not spell its words.
  if (units->training == NULL) units->spells = chl_lexicon_is_spelled(units);
  return CHL_OK;
}
