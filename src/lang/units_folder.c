#include "lang/units_folder.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/macros.h"
#include "base/number.h"
#include "fst/io.h"
#include "io/folder.h"
#include "io/lines.h"
#include "lang/kaldi_system.h"

enum { VERSION = 1 };
static const char MAGIC[] = "chainlat-units";
static const char *const ROLES[] = {"text", "blank", "separator", "silence", "special"};

typedef enum { CTC, MONOPHONE, BIPHONE, KALDI } stored_topology;
static const char *const TOPOLOGIES[] = {"ctc", "monophone", "biphone", "kaldi"};

static const char *path_in(chl_path *out, const char *folder, const char *name) {
  *out = chl_join_path(folder, name);
  return out->text;
}

static stored_topology topology_of(const chl_units *units) {
  if (units->training != NULL && units->training->kaldi != NULL) return KALDI;
  return units->topology == CHL_UNITS_CTC ? CTC : units->has_left_context ? BIPHONE : MONOPHONE;
}

// White space and "%" are written as in a URL, and the empty name as "%" alone.
static void write_name(chl_output *out, const char *name) {
  if (*name == '\0') chl_output_char(out, '%');
  for (; *name != '\0'; name++) {
    if ((unsigned char)*name <= ' ' || *name == '%') {
      chl_output_printf(out, "%%%02X", *name);
    } else {
      chl_output_char(out, *name);
    }
  }
}

static void write_settings(chl_output *out, const chl_units *units) {
  const chl_training_graphs *training = units->training;
  chl_output_printf(out,
                    "%s %d\ntopology %s\nspells %d\npieces %d\nunknown %d\nsilence %.9g %.9g\n",
                    MAGIC, VERSION, TOPOLOGIES[topology_of(units)], units->spells,
                    units->has_pieces, units->unknown, units->edge_silence, units->inner_silence);
  chl_output_printf(out, "pronunciations %zu\n", units->lexicon.pronunciations.size);
  if (training != NULL) {
    chl_output_printf(out, "trained %lld %lld\n", (long long)training->num_words,
                      (long long)training->num_unknown_words);
  }
  for (int32_t unit = 0; unit < chl_units_count(units); unit++) {
    chl_output_printf(out, "unit %s ", ROLES[units->info.data[unit].role]);
    write_name(out, chl_unit_name(units, unit));
    if (training != NULL && training->kaldi != NULL) {
      chl_output_printf(out, " %d", training->kaldi->phones.data[unit]);
    }
    chl_output_char(out, '\n');
  }
  chl_output_text(out, "end\n");
}

static void write_lexicon(chl_output *out, const chl_units *units) {
  const chl_lexicon *lexicon = &units->lexicon;
  for (size_t i = 0; i < lexicon->pronunciations.size; i++) {
    const chl_pronunciation *entry = &lexicon->pronunciations.data[i];
    const chl_span phones = chl_lexicon_phones(lexicon, entry);
    chl_output_printf(out, "%s %.9g",
                      (const char *)chl_intern_key(&lexicon->words, entry->word, NULL),
                      entry->probability);
    for (size_t j = 0; j < phones.size; j++) {
      chl_output_printf(out, " %s", chl_unit_name(units, phones.data[j]));
    }
    chl_output_char(out, '\n');
  }
}

static void write_tree(chl_output *out, const chl_units *units) {
  const chl_bytes *bytes = &units->training->kaldi->tree_bytes;
  chl_output_write(out, bytes->data, bytes->size);
}

static void write_model(chl_output *out, const chl_units *units) {
  const chl_bytes *bytes = &units->training->kaldi->model_bytes;
  chl_output_write(out, bytes->data, bytes->size);
}

static chl_status write_part(const char *folder, const char *name, const chl_units *units,
                             void (*fill)(chl_output *, const chl_units *)) {
  chl_path at;
  chl_output out;
  CHL_TRY(chl_output_open(&out, path_in(&at, folder, name), 0));
  fill(&out, units);
  return chl_output_close(&out, chl_output_commit(&out));
}

chl_status chl_units_write_folder(const char *folder, const chl_units *units) {
  chl_path at;
  // units.txt goes first and comes last, so a folder that was left half written does not load.
  CHL_TRY(chl_make_folder(folder));
  CHL_TRY(chl_remove_file(path_in(&at, folder, "units.txt")));
  if (units->lexicon.pronunciations.size > 0) {
    CHL_TRY(write_part(folder, "lexicon.txt", units, write_lexicon));
  }
  const chl_training_graphs *training = units->training;
  if (training != NULL) {
    CHL_TRY(chl_write_file(path_in(&at, folder, "den.fst"), &chl_fst_codec, &training->denominator,
                           true, 0));
    if (training->kaldi != NULL) {
      CHL_TRY(write_part(folder, "tree", units, write_tree));
      CHL_TRY(write_part(folder, "0.trans_mdl", units, write_model));
    } else {
      CHL_TRY(chl_write_file(path_in(&at, folder, "unit_lm.fst"), &chl_fst_codec,
                             &training->unit_lm, true, 0));
    }
  }
  return write_part(folder, "units.txt", units, write_settings);
}

typedef struct {
  chl_units *units;
  int32_t version, topology, num_pronunciations;
  bool has_ended;
  chl_chars name;
} reader;

static chl_status read_choice(int32_t *out, const char *field, const char *const *choices,
                              size_t count) {
  for (*out = 0; (size_t)*out < count; ++*out) {
    if (strcmp(field, choices[*out]) == 0) return CHL_OK;
  }
  return chl_fail(CHL_FORMAT, "\"%s\" means nothing here", field);
}

static chl_status read_name(chl_chars *name, const char *field) {
  name->size = 0;
  CHL_TRY(chl_vec_reserve(name, strlen(field)));
  if (strcmp(field, "%") == 0) return CHL_OK;
  for (; *field != '\0'; field++) {
    char c = *field;
    if (c == '%') {
      if (strspn(field + 1, "0123456789ABCDEF") < 2 || strncmp(field, "%00", 3) == 0) {
        return chl_fail(CHL_FORMAT, "expected a byte's two hexadecimal digits after %%");
      }
      c = (char)strtol((const char[]){field[1], field[2], '\0'}, NULL, 16);
      field += 2;
    }
    name->data[name->size++] = c;
  }
  return CHL_OK;
}

static chl_status read_unit(reader *r, const chl_lines *lines) {
  int32_t role, phone;
  CHL_TRY(read_choice(&role, lines->fields.data[1], ROLES, CHL_COUNT(ROLES)));
  if (role == CHL_UNIT_BLANK && r->topology != CTC)
    return chl_fail(CHL_FORMAT, "only CTC has a blank");
  CHL_TRY(read_name(&r->name, lines->fields.data[2]));
  CHL_TRY(chl_units_add(r->units, r->name.data, r->name.size, (chl_unit_role)role));
  if (r->topology != KALDI) return CHL_OK;
  if (r->units->training == NULL)
    return chl_fail(CHL_FORMAT, "expected \"trained\" before the units");
  CHL_TRY(chl_lines_int32(&phone, lines, 3));
  return chl_vec_push(&r->units->training->kaldi->phones, phone);
}

static chl_status read_pair(double *values, const chl_lines *lines, double most) {
  for (size_t i = 0; i < 2; i++) {
    const char *field = lines->fields.data[i + 1];
    if (!chl_parse_double(&values[i], field, strlen(field)) ||
        !(values[i] >= 0 && values[i] <= most)) {
      return chl_fail(CHL_FORMAT, "expected a number from 0 to %g, found \"%s\"", most, field);
    }
  }
  return CHL_OK;
}

static chl_status read_version(reader *r, const chl_lines *lines) {
  if (strcmp(lines->fields.data[0], MAGIC) != 0) {
    return chl_fail(CHL_FORMAT, "expected \"%s\": this is no folder of units", MAGIC);
  }
  CHL_TRY(chl_lines_int32(&r->version, lines, 1));
  if (r->version == VERSION) return CHL_OK;
  return chl_fail(CHL_UNSUPPORTED,
                  "these units have version %d, and this chainlat reads version %d", r->version,
                  VERSION);
}

static chl_status read_setting(void *context, const chl_lines *lines) {
  reader *r = context;
  chl_units *units = r->units;
  const char *key = lines->fields.data[0];
  const size_t num_values = lines->fields.size - 1;
  const bool is_early = chl_units_count(units) == 0 && units->training == NULL;
  double pair[2];
  if (r->version == 0) return read_version(r, lines);
  if (r->has_ended) return chl_fail(CHL_FORMAT, "text follows \"end\"");
  if (!strcmp(key, "unit") && num_values >= 2) return read_unit(r, lines);
  if (!strcmp(key, "unknown")) return chl_lines_int32(&units->unknown, lines, 1);
  if (!strcmp(key, "pronunciations")) return chl_lines_int32(&r->num_pronunciations, lines, 1);
  if (!strcmp(key, "topology") && num_values == 1 && is_early) {
    return read_choice(&r->topology, lines->fields.data[1], TOPOLOGIES, CHL_COUNT(TOPOLOGIES));
  }
  if (!strcmp(key, "spells") && num_values == 1) {
    units->spells = strcmp(lines->fields.data[1], "0") != 0;
  } else if (!strcmp(key, "pieces") && num_values == 1 && is_early) {
    units->has_pieces = strcmp(lines->fields.data[1], "0") != 0;
  } else if (!strcmp(key, "silence") && num_values == 2) {
    CHL_TRY(read_pair(pair, lines, 1));
    units->edge_silence = (float)pair[0];
    units->inner_silence = (float)pair[1];
  } else if (!strcmp(key, "trained") && num_values == 2 && is_early) {
    CHL_TRY(read_pair(pair, lines, 1e18));
    CHL_TRY(chl_units_begin_training(units, r->topology == KALDI));
    units->training->num_words = (int64_t)pair[0];
    units->training->num_unknown_words = (int64_t)pair[1];
  } else if (!strcmp(key, "end")) {
    r->has_ended = true;
  } else {
    return chl_fail(CHL_FORMAT, "\"%s\" with %zu values means nothing here", key, num_values);
  }
  return CHL_OK;
}

static chl_status read_lexicon(chl_units *units, const char *name, int32_t expected) {
  chl_lexicon lexicon = {0};
  CHL_TRY(chl_lexicon_read(&lexicon, name, CHL_LEXICON_PROBABILITY, 0));
  if (lexicon.pronunciations.size < (size_t)expected) {
    chl_warn("%s has %zu pronunciations, but %d were saved", name, lexicon.pronunciations.size,
             expected);
  }
  return chl_units_take_lexicon(units, &lexicon);
}

// Numerators index a state's arcs by unit.
static chl_status check_unit_lm(const chl_fst *lm, int32_t num_units) {
  if (chl_fst_is_empty(lm)) return chl_fail(CHL_FORMAT, "it is empty");
  for (int32_t s = 0; s < lm->num_states; s++) {
    bool is_dense = chl_arcs_end(lm, s) - chl_arcs_begin(lm, s) == num_units;
    for (int32_t u = 0; u < num_units && is_dense; u++)
      is_dense = chl_arcs_begin(lm, s)[u].ilabel == u + 1;
    if (!is_dense)
      return chl_fail(CHL_FORMAT, "state %d lacks one arc for each of the %d units", s, num_units);
  }
  return chl_fst_check_costs(lm);
}

static chl_status read_graphs(chl_units *units, const char *folder) {
  chl_training_graphs *training = units->training;
  chl_path at, other;
  CHL_TRY(
      chl_read_file(&training->denominator, &chl_fst_codec, path_in(&at, folder, "den.fst"), 0));
  if (training->kaldi != NULL) {
    CHL_TRY(chl_units_read_kaldi_model(units, path_in(&at, folder, "tree"),
                                       path_in(&other, folder, "0.trans_mdl"), 0));
    return chl_context(chl_units_prepare_normalizer(units), "%s", path_in(&at, folder, "den.fst"));
  }
  CHL_TRY(
      chl_read_file(&training->unit_lm, &chl_fst_codec, path_in(&at, folder, "unit_lm.fst"), 0));
  return chl_context(check_unit_lm(&training->unit_lm, chl_units_count(units)), "%s", at.text);
}

static chl_status check_settings(const reader *r) {
  chl_units *units = r->units;
  const int32_t count = chl_units_count(units);
  if (!r->has_ended) return chl_fail(CHL_FORMAT, "the file ends early");
  if (count == 0) return chl_fail(CHL_FORMAT, "there are no units");
  if (units->unknown < CHL_NO_UNIT || units->unknown >= count ||
      (units->unknown != CHL_NO_UNIT && units->unknown == units->blank)) {
    return chl_fail(CHL_FORMAT, "unit %d cannot stand for unknown words", units->unknown);
  }
  if (r->topology == KALDI) return CHL_OK;
  return chl_units_set_topology(units, r->topology == CTC ? CHL_UNITS_CTC : CHL_UNITS_CHAIN,
                                r->topology == BIPHONE);
}

chl_status chl_units_read_folder(chl_units *out, const char *folder) {
  chl_units_reset(out);
  chl_origin_set(&out->origin, folder);
  chl_path at;
  reader r = {.units = out};
  const chl_status status = chl_read_lines(path_in(&at, folder, "units.txt"), 0, read_setting, &r);
  chl_vec_clear(&r.name);
  CHL_TRY(status);
  CHL_TRY(chl_context(check_settings(&r), "%s", at.text));
  if (r.num_pronunciations > 0) {
    CHL_TRY(read_lexicon(out, path_in(&at, folder, "lexicon.txt"), r.num_pronunciations));
  }
  return out->training != NULL ? read_graphs(out, folder) : CHL_OK;
}
