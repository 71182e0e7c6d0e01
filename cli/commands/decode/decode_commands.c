// Decoding with no graph, and compiling its language models.
#include "base/log.h"
#include "chainlat/units.h"
#include "commands/decode/decode_boosts.h"
#include "commands/decode/decode_device.h"
#include "commands/decode/decode_results.h"
#include "commands/decode/unit_options.h"
#include "frame/command.h"
#include "frame/profiling.h"
#include "frame/records.h"
#include "io/matrix.h"

// compile-lm.

static chl_status run_compile_lm(const void *options, const cli_args *args) {
  (void)options;
  chl_lm lm = {0};
  chl_status status = chl_lm_read(&lm, args->values[0], CLI_IO_FLAGS);
  if (status == CHL_OK) status = chl_lm_write(&lm, args->values[1], CLI_IO_FLAGS);
  if (status == CHL_OK) {
    chl_info("Compiled an LM of order %d, with %d words and %u n-grams.", lm.order, lm.num_words,
             lm.num_arcs);
  }
  chl_lm_clear(&lm);
  return status;
}

// decode.

typedef struct {
  cli_unit_options units;
  const char *lm;
  // Text, because their defaults depend on the units.
  const char *lm_weight, *beam, *max_active, *unknown_cost, *token_beam;
  float word_bonus, lattice_beam;
  bool unspaced, viterbi;
  cli_boost_options boost;
  cli_result_options results;
  cli_device_options device;
  int32_t num_threads;
} decode_options;

static const chl_option decode_table[] = {
    CHL_OPTIONS_OF(decode_options, units, NULL, cli_unit_option_table),
    CHL_OPTION(decode_options, lm, "lm", "",
               "An ARPA file, gzipped or not, or one from compile-lm"),
    CHL_OPTION(decode_options, lm_weight, "lm-weight", "",
               "Multiplies the LM's natural logarithms; by default 0.65 for CTC and 1 for chain"),
    CHL_OPTION(decode_options, word_bonus, "word-bonus", "0", "Added to the score for each word"),
    CHL_OPTION(decode_options, unknown_cost, "unknown-cost", "",
               "The LM's cost for a word outside it, before that of its letters; by default 4, "
               "and inf allows none"),
    CHL_OPTION(decode_options, unspaced, "unspaced", "false",
               "Let words follow one another with no separator, as in Chinese"),
    CHL_OPTIONS_OF(decode_options, boost, NULL, cli_boost_option_table),
    CHL_OPTION(decode_options, beam, "beam", "",
               "Keep hypotheses this near the best; by default 7 to 16, to suit the units"),
    CHL_OPTION(decode_options, max_active, "max-active", "",
               "Keep at most this many; by default 20 to 2000, to suit the units"),
    CHL_OPTION(decode_options, token_beam, "token-beam", "",
               "Try only CTC tokens this near a frame's best; by default 8 or 12"),
    CHL_OPTION(decode_options, viterbi, "viterbi", "false",
               "Score words by their best alignment, not by the sum over alignments"),
    CHL_OPTION_IN(decode_options, lattice_beam, "lattice-beam", "8", 1e-3, INFINITY,
                  "Lattices, n-best lists and confidences have the paths this near the best"),
    CHL_OPTIONS_OF(decode_options, results, NULL, cli_result_option_table),
    CHL_OPTIONS_OF(decode_options, device, NULL, cli_device_option_table),
    CLI_NUM_THREADS_OPTION(decode_options),
    {0},
};

typedef struct {
  const decode_options *options;
  const char *rspecifier;
  chl_units *units;
  chl_decoder *decoder;
  chl_search_options search;
  cli_device device;
  cli_boosts boosts;
  cli_results results;
  int64_t num_frames;
} decoding;

typedef struct {
  cli_device_work common;
  chl_boost own_boost;
  cli_result result;
} utterance;

static void clear_utterance(void *work) {
  utterance *self = work;
  chl_search_free(self->common.search);
  chl_boost_clear(&self->own_boost);
  cli_result_clear(&self->result);
}

static chl_status override_real(float *value, const char *option, const char *text) {
  if (*text == '\0' || chl_parse_float(value, text, strlen(text))) return CHL_OK;
  return chl_fail(CHL_INVALID, "--%s needs a number, not \"%s\"", option, text);
}

static chl_status choose_search_options(decoding *self) {
  const decode_options *options = self->options;
  chl_search_options *search = &self->search;
  *search = chl_default_search_options(self->decoder);
  CHL_TRY(override_real(&search->lm_weight, "lm-weight", options->lm_weight));
  CHL_TRY(override_real(&search->unknown_cost, "unknown-cost", options->unknown_cost));
  CHL_TRY(override_real(&search->beam, "beam", options->beam));
  CHL_TRY(override_real(&search->token_beam, "token-beam", options->token_beam));
  const char *count = options->max_active;
  if (*count != '\0' && !chl_parse_int32(&search->max_active, count, strlen(count))) {
    return chl_fail(CHL_INVALID, "--max-active needs an integer, not \"%s\"", count);
  }
  search->word_bonus = options->word_bonus;
  search->room = options->device.room;
  search->viterbi = options->viterbi;
  search->unspaced = options->unspaced;
  if (cli_results_need_lattices(&options->results)) search->lattice_beam = options->lattice_beam;
  return chl_check_search_options(search, self->decoder);
}

static chl_status start_search(void *context, const cli_record *record) {
  const decoding *self = context;
  const chl_matrix *outputs = record->input;
  utterance *work = record->work;
  const chl_boost *boost;
  if (work->common.search == NULL) CHL_TRY(chl_search_new(&work->common.search, self->decoder));
  CHL_TRY(cli_boosts_find(&boost, &work->own_boost, &self->boosts, record->key));
  CHL_TRY(chl_search_start(work->common.search, &self->search, boost));
  return chl_search_check_chunk(work->common.search, outputs->rows, outputs->cols);
}

static chl_status decode_utterance(void *context, const cli_record *record) {
  const decoding *self = context;
  utterance *work = record->work;
  CHL_TRY(cli_device_search(&self->device, start_search, context, record, record->input));
  return cli_result_make(&work->result, work->common.search, &self->options->results);
}

static chl_status write_utterance(void *context, const cli_record *record) {
  decoding *self = context;
  utterance *work = record->work;
  if (!work->result.best.is_complete) {
    chl_warn("%s: key %s: no hypothesis ends a sentence, so this is the best partial one",
             self->rspecifier, record->key);
  }
  cli_warn_if_narrowed(&work->result.best, self->rspecifier, record->key);
  self->num_frames += work->result.best.num_frames;
  return cli_result_write(&self->results, record->key, &work->result, work->common.search);
}

static chl_status decode(decoding *self) {
  const decode_options *options = self->options;
  CHL_TRY(cli_load_units(&self->units, &options->units));
  const char *lm = *options->lm != '\0' ? options->lm : NULL;
  CHL_TRY(chl_decoder_new(&self->decoder, self->units, lm, CLI_IO_FLAGS));
  CHL_TRY(choose_search_options(self));
  CHL_TRY(cli_boosts_read(&self->boosts, &options->boost, &self->decoder->vocabulary));
  CHL_TRY(cli_device_open(&self->device, &options->device, self->decoder, options->num_threads));
  CHL_TRY(cli_results_open(&self->results, &options->results, &self->decoder->vocabulary));
  cli_job job = {.rspecifier = self->rspecifier,
                 .codec = &chl_matrix_codec,
                 .num_threads = options->num_threads,
                 .context = self,
                 .work_size = sizeof(utterance),
                 .clear_work = clear_utterance,
                 .transform = decode_utterance,
                 .emit = write_utterance,
                 .skip_bad_records = true};
  cli_device_add_steps(&job, &self->device, start_search);
  cli_counts counts;
  CHL_TRY(cli_run_job(&counts, &job));
  chl_info("Decoded %zu utterances of %lld frames in all; %zu failed.", counts.done,
           (long long)self->num_frames, counts.failed);
  if (counts.done > 0) return CHL_OK;
  return chl_fail(CHL_INVALID, "%s: no utterance was decoded", self->rspecifier);
}

static chl_status decode_and_close(const void *options, const cli_args *args) {
  decoding self = {.options = options, .rspecifier = args->values[0]};
  const chl_status status = cli_results_close(&self.results, decode(&self));
  cli_device_close(&self.device);
  cli_boosts_clear(&self.boosts);
  chl_decoder_free(self.decoder);
  chl_units_free(self.units);
  return status;
}

static chl_status run_decode(const void *options, const cli_args *args) {
  const char *profile = ((const decode_options *)options)->device.memory_profile;
  return cli_run_profiled(profile, decode_and_close, options, args);
}

const cli_command cli_decode_commands[] = {
    {.name = "decode",
     .summary = "Recognise words in the outputs of a CTC or chain model, with no graph",
     .arguments = "<outputs-rspecifier>",
     .details = "Prints each utterance's key and words. The outputs have a row for each frame and "
                "a column for each token. With no --lexicon, words are spelled from the tokens; "
                "with no --lm either, this is a plain prefix search.",
     .min_args = 1,
     .max_args = 1,
     .options = decode_table,
     .options_size = sizeof(decode_options),
     .run = run_decode},
    {.name = "compile-lm",
     .summary = "Compile an ARPA language model into a file that loads at once",
     .arguments = "<arpa-in> <lm-out>",
     .details = "The ARPA file may be gzipped. Give the result to the --lm of decode: it is mapped "
                "into memory, so processes share it.",
     .min_args = 2,
     .max_args = 2,
     .run = run_compile_lm},
    {0},
};
