#include "search/decoder.h"

#include <stdio.h>

#include "base/macros.h"

static void mark_silent_columns(chl_decoder *decoder, const chl_units *units) {
  bool *is_silent = decoder->is_silent.data + 1;
  if (units->topology == CHL_UNITS_CTC) {
    is_silent[units->blank] = true;
    if (units->separator != CHL_NO_UNIT) is_silent[units->separator] = true;
  } else if (units->silence != CHL_NO_UNIT) {
    for (int32_t left = CHL_NO_UNIT; left < chl_units_count(units); left++) {
      const chl_column_pair columns = chl_chain_columns(units, left, units->silence);
      is_silent[columns.first] = is_silent[columns.later] = true;
    }
  }
}

chl_status chl_decoder_set_units(chl_decoder *decoder, const chl_units *units) {
  const chl_lm *lm = decoder->lm.image != NULL ? &decoder->lm : NULL;
  CHL_TRY(chl_vocabulary_init(&decoder->vocabulary, units, lm));
  decoder->num_columns = units->num_columns;
  snprintf(decoder->column_owner, sizeof decoder->column_owner, "the %s%s",
           units->training != NULL ? "units" : "tokens", units->origin.text);
  CHL_TRY(chl_vec_resize_zeroed(&decoder->is_silent, (size_t)units->num_columns + 1));
  mark_silent_columns(decoder, units);
  return CHL_OK;
}

// Labels past the end of `is_silent` are speech.
static chl_status mark_silent_labels(chl_decoder *decoder, const chl_transition_model *model,
                                     int32_t silence) {
  if (model == NULL) {
    if (silence < 0 || silence >= decoder->num_columns) {
      return chl_fail(CHL_INVALID, "the graph has no column %d for silence", silence);
    }
    CHL_TRY(chl_vec_resize_zeroed(&decoder->is_silent,
                                  CHL_MAX(decoder->is_silent.size, (size_t)silence + 2)));
    decoder->is_silent.data[silence + 1] = true;
    return CHL_OK;
  }
  CHL_TRY(chl_vec_resize_zeroed(&decoder->is_silent, model->transitions.size));
  bool is_found = false;
  for (size_t id = 1; id < model->transitions.size; id++) {
    if (model->transitions.data[id].phone == silence) is_found = decoder->is_silent.data[id] = true;
  }
  if (is_found) return CHL_OK;
  return chl_fail(CHL_INVALID, "the model%s has no phone %d for silence", model->origin.text,
                  silence);
}

static chl_status check_words(const chl_decoder *decoder) {
  if (chl_symbols_count(&decoder->words) == 0) return CHL_OK;
  for (size_t i = 0; i < decoder->graph.labels.size; i++) {
    const int32_t word = decoder->graph.labels.data[i].word;
    const char *name;
    if (word != 0) CHL_TRY(chl_symbols_require(&name, &decoder->words, word));
  }
  return CHL_OK;
}

chl_status chl_decoder_use_graph(chl_decoder *decoder, const chl_transition_model *model,
                                 chl_span silence) {
  decoder->num_columns = decoder->graph.num_columns;
  decoder->takes_more_columns = model == NULL;
  snprintf(decoder->column_owner, sizeof decoder->column_owner, "the %s%s",
           model != NULL ? "pdfs of the model" : "labels of the graph",
           model != NULL ? model->origin.text : "");
  for (size_t i = 0; i < silence.size; i++) {
    CHL_TRY(mark_silent_labels(decoder, model, silence.data[i]));
  }
  return check_words(decoder);
}

chl_status chl_decoder_set_graph(chl_decoder *decoder, const chl_fst *graph,
                                 const chl_transition_model *model, chl_span silence) {
  CHL_TRY(chl_freeze_graph(&decoder->graph, graph, model));
  return chl_decoder_use_graph(decoder, model, silence);
}

void chl_decoder_clear(chl_decoder *decoder) {
  chl_vocabulary_clear(&decoder->vocabulary);
  chl_lm_clear(&decoder->lm);
  chl_frozen_graph_clear(&decoder->graph);
  chl_symbols_clear(&decoder->words);
  chl_vec_clear(&decoder->is_silent);
  *decoder = (chl_decoder){0};
}

chl_search_options chl_default_search_options(const chl_decoder *decoder) {
  chl_search_options options = {.size = sizeof options,
                                .beam = 16,
                                .max_active = 7000,
                                .lm_weight = 1,
                                .unknown_cost = 4,
                                .token_beam = 10,
                                .acoustic_scale = 1,
                                .min_active = 200,
                                .beam_delta = 0.5F};
  if (chl_decoder_has_graph(decoder)) return options;
  const chl_units *units = decoder->vocabulary.units;
  if (units->topology != CHL_UNITS_CTC) {
    options.max_active = 2000;
    return options;
  }
  // CTC's outputs are so peaked that few hypotheses matter. Fewest do with letters and an LM, whose
  // cost then comes in small steps, and is settled by a separator at each word's end.
  const bool has_letters = units->spells && !units->has_pieces && units->separator != CHL_NO_UNIT;
  const bool is_narrow = has_letters && decoder->vocabulary.lm != NULL;
  options.lm_weight = 0.65F;
  options.beam = !is_narrow ? 14 : decoder->vocabulary.is_spelled ? 7 : 10;
  options.max_active = is_narrow ? 20 : 100;
  options.token_beam = is_narrow ? 8 : 12;
  return options;
}

static chl_status require(bool holds, const char *name, const char *rule) {
  return holds ? CHL_OK : chl_fail(CHL_INVALID, "the %s must be %s", name, rule);
}

chl_status chl_check_search_options(const chl_search_options *options, const chl_decoder *decoder) {
  const float most = 1e4F;  // Keeps sums of costs far from overflow.
  CHL_TRY(require(options->beam > 0, "beam", "positive"));
  CHL_TRY(require(options->max_active > 0, "number of active hypotheses", "positive"));
  CHL_TRY(require(options->lattice_beam >= 0, "lattice beam", "0 or more"));
  CHL_TRY(require(options->room == 0 || (options->room >= 16 && options->room <= 1 << 20), "room",
                  "from 16 to 1048576, or 0"));
  if (chl_decoder_has_graph(decoder)) {
    CHL_TRY(require(options->acoustic_scale > 0 && options->acoustic_scale <= most,
                    "acoustic scale", "positive, and at most 10000"));
    CHL_TRY(require(options->min_active >= 0, "least number of active hypotheses", "0 or more"));
    CHL_TRY(require(options->beam_delta > 0, "beam's delta", "positive"));
    return require(options->lm_weight == 1 && options->word_bonus == 0,
                   "LM weight and word bonus of a graph",
                   "1 and 0; set the acoustic scale instead");
  }
  CHL_TRY(require(options->lm_weight >= 0 && options->lm_weight <= most, "LM weight",
                  "from 0 to 10000"));
  CHL_TRY(require(fabsf(options->word_bonus) <= most, "word bonus", "from -10000 to 10000"));
  CHL_TRY(require(options->unknown_cost >= -most, "cost of unknown words", "-10000 or more"));
  CHL_TRY(require(options->token_beam > 0, "token beam", "positive"));
  return require(options->acoustic_scale == 1, "acoustic scale of a search with no graph",
                 "1; set the LM weight instead");
}
