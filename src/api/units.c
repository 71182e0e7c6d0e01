#include "chainlat/units.h"

#include "api/object.h"
#include "fst/io.h"
#include "graph/choose_units.h"
#include "graph/denominator.h"
#include "graph/numerator.h"
#include "lang/kaldi_system.h"
#include "lang/units_folder.h"
#include "prof/range.h"

static chl_status allocate(chl_units **out) {
  *out = chl_alloc_zeroed(1, sizeof **out);
  return *out != NULL ? CHL_OK : CHL_NOMEM;
}

// Hands the units out only if `status`, that of filling them, is a success.
static chl_status hand_out(chl_units **out, chl_status status) {
  if (status != CHL_OK) {
    chl_units_free(*out);
    *out = NULL;
  }
  return status;
}

void chl_units_free(chl_units *units) {
  if (units != NULL) chl_units_clear(units);
  chl_free(units);
}

chl_status chl_units_from_tokens(chl_units **out, const char *const *tokens, size_t count,
                                 const char *blank) {
  CHL_TRY(allocate(out));
  return hand_out(out, chl_units_set_tokens(*out, tokens, count, blank));
}

chl_status chl_units_from_tokens_file(chl_units **out, const char *rxfilename, const char *blank,
                                      uint32_t flags) {
  *out = NULL;
  CHL_TRY(chl_check_flags(flags));
  CHL_TRY(allocate(out));
  return hand_out(out, chl_units_read_tokens(*out, rxfilename, blank, flags));
}

chl_status chl_units_set_lexicon(chl_units *units, const char *rxfilename, uint32_t flags) {
  CHL_TRY(chl_check_flags(flags));
  return chl_units_read_lexicon(units, rxfilename, flags);
}

static chl_status prepare(chl_units *units, const char *const *transcripts, size_t count,
                          const chl_units_config *config) {
  if (config->denominator != NULL && config->topology != CHL_TOPOLOGY_KALDI) {
    return chl_fail(CHL_INVALID, "only a Kaldi system can be given its denominator");
  }
  if (count == 0 && config->denominator == NULL) {
    return chl_fail(CHL_INVALID, "there are no transcripts");
  }
  CHL_TRY(chl_choose_units(units, transcripts, count, config));
  if (config->denominator == NULL) {
    return chl_make_denominator(units, transcripts, count, config->lm_order);
  }
  CHL_TRY(chl_read_file(&units->training->denominator, &chl_fst_codec, config->denominator,
                        config->flags));
  return chl_context(chl_units_prepare_normalizer(units), "%s", config->denominator);
}

chl_status chl_units_from_transcripts(chl_units **out, const char *const *transcripts, size_t count,
                                      const chl_units_config *given) {
  CHL_BLOCK_RANGE("prepare units");
  *out = NULL;
  chl_units_config config;
  CHL_TRY(chl_read_sized(&config, given, chl_units_config, denominator));
  CHL_TRY(chl_check_flags(config.flags));
  CHL_TRY(allocate(out));
  return hand_out(out, prepare(*out, transcripts, count, &config));
}

chl_status chl_units_save(const char *folder, const chl_units *units) {
  return chl_units_write_folder(folder, units);
}

chl_status chl_units_load(chl_units **out, const char *folder) {
  CHL_TRY(allocate(out));
  return hand_out(out, chl_units_read_folder(*out, folder));
}

chl_status chl_units_get_info(chl_units_info *out, const chl_units *units) {
  CHL_TRY(chl_check_size(out));
  const chl_training_graphs *training = units->training;
  const bool is_kaldi = training != NULL && training->kaldi != NULL;
  *out = (chl_units_info){
      .size = out->size,
      .topology = is_kaldi                           ? CHL_TOPOLOGY_KALDI
                  : units->topology == CHL_UNITS_CTC ? CHL_TOPOLOGY_CTC
                  : units->has_left_context          ? CHL_TOPOLOGY_BIPHONE
                                                     : CHL_TOPOLOGY_MONOPHONE,
      .num_units = chl_units_count(units),
      .num_outputs = units->num_columns,
  };
  if (training == NULL) return CHL_OK;
  out->num_words = training->num_words;
  out->num_unknown_words = training->num_unknown_words;
  out->denominator = &training->denominator;
  out->exact = !is_kaldi;
  return CHL_OK;
}

const char *chl_units_name(const chl_units *units, int32_t unit) {
  return unit >= 0 && unit < chl_units_count(units) ? chl_unit_name(units, unit) : NULL;
}

chl_status chl_units_numerator(chl_fst *out, int32_t *least_frames, int32_t *unknown_words,
                               const chl_units *units, const char *transcript) {
  if (units->training == NULL) {
    return chl_fail(CHL_INVALID, "these units have no denominator: make them from transcripts");
  }
  CHL_TRY(chl_compile_numerator(out, unknown_words, units, transcript));
  return chl_least_frames(least_frames, out);
}
