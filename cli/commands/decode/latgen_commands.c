// Decoding with Kaldi's graphs: latgen-faster-mapped and its -parallel.
#include "base/log.h"
#include "commands/decode/decode_device.h"
#include "frame/command.h"
#include "frame/profiling.h"
#include "frame/progress.h"
#include "frame/records.h"
#include "fst/io.h"
#include "fst/map.h"
#include "io/basic.h"
#include "io/matrix.h"
#include "lat/determinize_plan.h"
#include "lat/lattice_io.h"
#include "search/search.h"

typedef struct {
  chl_search_options search;
  bool allow_partial, determinize, phone_determinize, word_determinize, minimize;
  float delta, ignored_real;
  int32_t max_mem, num_threads, ignored_count;
  const char *word_table;
  cli_device_options device;
} latgen_options;

#define IGNORED "Ignored; for Kaldi's scripts"

static const chl_option latgen_table[] = {
    CHL_OPTION(latgen_options, search.acoustic_scale, "acoustic-scale", "0.1",
               "Weight of the log-likelihoods; 1 for a chain model"),
    CHL_OPTION(latgen_options, search.beam, "beam", "16", "Keep states this near the best"),
    CHL_OPTION(latgen_options, search.max_active, "max-active", "2147483647",
               "Narrow the beam to keep at most this many states"),
    CHL_OPTION(latgen_options, search.min_active, "min-active", "200",
               "Widen the beam to keep at least this many"),
    CHL_OPTION(latgen_options, search.beam_delta, "beam-delta", "0.5",
               "Added to a beam that those two have set, for the next frame"),
    CHL_OPTION_IN(latgen_options, search.lattice_beam, "lattice-beam", "10", 1e-6, INFINITY,
                  "Keep paths this near the best in the lattice"),
    CHL_OPTION(latgen_options, allow_partial, "allow-partial", "false",
               "Write a result even if no final state was reached"),
    CHL_OPTION(latgen_options, determinize, "determinize-lattice", "true",
               "If false, write state-level lattices with every path"),
    CHL_OPTION(latgen_options, word_determinize, "word-determinize", "true",
               "Keep only the best path of each word sequence"),
    CHL_OPTION(latgen_options, phone_determinize, "phone-determinize", "true",
               "With --word-determinize=false, keep the best of each sequence of words and phones"),
    CHL_OPTION(latgen_options, minimize, "minimize", "false",
               "Push and minimise after determinising"),
    CHL_OPTION_IN(latgen_options, delta, "delta", "0.000976562", 0, INFINITY,
                  "Tolerance in determinising"),
    CHL_OPTION(latgen_options, max_mem, "max-mem", "50000000",
               "Bytes for determinising one lattice; beyond it, its beam is narrowed"),
    CHL_OPTION(latgen_options, word_table, "word-symbol-table", "",
               "A words.txt, to print each best path on standard error"),
    CHL_OPTIONS_OF(latgen_options, device, NULL, cli_device_option_table),
    CLI_NUM_THREADS_OPTION(latgen_options),
    CHL_OPTION(latgen_options, ignored_count, "num-threads-total", "0", IGNORED),
    CHL_OPTION(latgen_options, ignored_count, "prune-interval", "25", IGNORED),
    CHL_OPTION(latgen_options, ignored_real, "hash-ratio", "2", IGNORED),
    CHL_OPTION(latgen_options, ignored_count, "memory-pool-tokens-block-size", "256", IGNORED),
    CHL_OPTION(latgen_options, ignored_count, "memory-pool-links-block-size", "256", IGNORED),
    {0},
};

typedef struct {
  latgen_options options;
  const char *rspecifier;  // Of the records: the log-likelihoods, or else the graphs.
  chl_transition_model model;
  chl_decoder decoder;  // If all utterances have the same graph,
  chl_lookup *outputs;  // or else this.
  cli_device device;
  chl_symbols words;
  chl_writer *lattices, *transcripts, *alignments;
  double log_likelihood;
  int64_t num_frames;
} generator;

typedef struct {
  cli_device_work common;
  chl_decoder own_decoder;
  chl_matrix own_outputs;
  chl_hypothesis best;
  chl_ints words;
  chl_fst lattice;
  double reached_beam;
} utterance;

static void clear_utterance(void *work) {
  utterance *self = work;
  chl_search_free(self->common.search);
  chl_decoder_clear(&self->own_decoder);
  chl_matrix_clear(&self->own_outputs);
  chl_vec_clear(&self->words);
  chl_fst_clear(&self->lattice);
}

static chl_status look_up_outputs(void *context, const cli_record *record) {
  const generator *self = context;
  const void *found;
  CHL_TRY(cli_look_up(&found, self->outputs, record->key));
  if (found == NULL) return chl_fail(CHL_INVALID, "there are no log-likelihoods for it");
  const chl_matrix *outputs = found;
  chl_matrix *copy = &((utterance *)record->work)->own_outputs;
  copy->rows = outputs->rows;
  copy->cols = outputs->cols;
  return chl_vec_assign(&copy->values, outputs->values.data, outputs->values.size);
}

static chl_status make_lattice(utterance *work, const generator *self) {
  const latgen_options *options = &self->options;
  CHL_TRY(chl_search_raw_lattice(&work->lattice, work->common.search));
  work->reached_beam = options->search.lattice_beam;
  if (options->determinize) {
    chl_determinize_plan plan = {
        .acoustic_scale = 1,
        .distinction = chl_distinction_of(options->phone_determinize, options->word_determinize),
        .model = &self->model,
        .minimize = options->minimize};
    chl_options_init(&plan.search, chl_determinize_option_table);
    plan.search.beam = options->search.lattice_beam;
    plan.search.delta = options->delta;
    plan.search.max_mem = options->max_mem;
    CHL_TRY(chl_lattice_determinize_by_plan(&work->lattice, &work->reached_beam, &plan));
  }
  chl_fst_scale(&work->lattice, 1, 1.0 / options->search.acoustic_scale);
  return CHL_OK;
}

static const chl_matrix *outputs_of(const generator *self, const cli_record *record) {
  return self->outputs != NULL ? &((utterance *)record->work)->own_outputs : record->input;
}

static chl_status start_search(void *context, const cli_record *record) {
  const generator *self = context;
  utterance *work = record->work;
  const chl_matrix *outputs = outputs_of(self, record);
  const chl_decoder *decoder = self->outputs != NULL ? &work->own_decoder : &self->decoder;
  if (outputs->rows == 0) return chl_fail(CHL_INVALID, "it has no frames");
  if (self->outputs != NULL) {
    CHL_TRY(chl_decoder_set_graph(&work->own_decoder, record->input, &self->model, (chl_span){0}));
  }
  if (work->common.search == NULL) CHL_TRY(chl_search_new(&work->common.search, decoder));
  CHL_TRY(chl_search_start(work->common.search, &self->options.search, NULL));
  return chl_search_check_chunk(work->common.search, outputs->rows, outputs->cols);
}

static chl_status search_utterance(void *context, const cli_record *record) {
  const generator *self = context;
  utterance *work = record->work;
  const chl_matrix *outputs = outputs_of(self, record);
  CHL_TRY(cli_device_search(&self->device, start_search, context, record, outputs));
  work->best.size = sizeof work->best;
  CHL_TRY(chl_search_best(&work->best, work->common.search));
  if (work->common.search->is_stuck) {
    return chl_fail(CHL_INVALID, "no path of the graph lasts beyond %zu of its %d frames",
                    work->common.search->alignment.size, outputs->rows);
  }
  if (!work->best.is_complete && !self->options.allow_partial) {
    return chl_fail(CHL_INVALID, "no final state was reached; see --allow-partial");
  }
  CHL_TRY(chl_vec_resize(&work->words, work->best.num_words));
  for (size_t i = 0; i < work->words.size; i++) work->words.data[i] = work->best.words[i].id;
  return make_lattice(work, self);
}

static chl_status print_words(const generator *self, const char *key, const chl_ints *words) {
  chl_output line = {0};
  chl_status status = CHL_OK;
  chl_output_printf(&line, "%s ", key);
  for (size_t i = 0; status == CHL_OK && i < words->size; i++) {
    const char *name;
    status = chl_symbols_require(&name, &self->words, words->data[i]);
    if (status == CHL_OK) chl_output_printf(&line, "%s ", name);
  }
  chl_output_char(&line, '\n');
  if (status == CHL_OK && line.status == CHL_OK) {
    flockfile(stderr);
    cli_progress_erase();
    fwrite(line.buffer.data, 1, line.buffer.size, stderr);
    funlockfile(stderr);
  }
  return chl_output_close(&line, status);
}

static chl_status write_utterance(void *context, const cli_record *record) {
  generator *self = context;
  const utterance *work = record->work;
  if (!work->best.is_complete) {
    chl_warn("%s: key %s: no final state was reached, so this is the best partial result",
             self->rspecifier, record->key);
  }
  cli_warn_if_narrowed(&work->best, self->rspecifier, record->key);
  if (work->reached_beam < self->options.search.lattice_beam) {
    chl_warn("%s: key %s: --max-mem narrowed the lattice's beam to %g", self->rspecifier,
             record->key, work->reached_beam);
  }
  if (*self->options.word_table != '\0') CHL_TRY(print_words(self, record->key, &work->words));
  CHL_TRY(chl_writer_put(self->transcripts, record->key, &work->words));
  CHL_TRY(chl_writer_put(self->alignments, record->key, &work->common.search->alignment));
  CHL_TRY(chl_writer_put(self->lattices, record->key, &work->lattice));
  const double log_likelihood = -(work->best.graph_cost + work->best.acoustic_cost);
  chl_info("Log-like per frame for utterance %s is %g over %lld frames.", record->key,
           log_likelihood / (double)work->best.num_frames, (long long)work->best.num_frames);
  self->log_likelihood += log_likelihood;
  self->num_frames += work->best.num_frames;
  return CHL_OK;
}

static chl_status read_graph(generator *self, const char *name) {
  chl_graph_to_freeze graph = {&self->decoder.graph, &self->model};
  CHL_TRY(chl_read_file(&graph, &chl_frozen_graph_codec, name, CLI_IO_FLAGS));
  return chl_decoder_use_graph(&self->decoder, &self->model, (chl_span){0});
}

static chl_status open_files(generator *self, const cli_args *args) {
  const latgen_options *options = &self->options;
  CHL_TRY(chl_read_file(&self->model, &chl_transition_model_codec, args->values[0], CLI_IO_FLAGS));
  if (*options->word_table != '\0') {
    CHL_TRY(chl_symbols_read(&self->words, options->word_table, CLI_IO_FLAGS));
  }
  if (chl_is_specifier(args->values[1])) {
    bool is_cuda;
    CHL_TRY(cli_device_is_cuda(&is_cuda, &options->device));
    if (is_cuda) {
      return chl_fail(CHL_INVALID, "%s: --device=cuda needs one graph for all, not a table of them",
                      args->values[1]);
    }
    self->rspecifier = args->values[1];
    CHL_TRY(chl_lookup_open(&self->outputs, args->values[2], &chl_matrix_codec, CLI_IO_FLAGS));
  } else {
    self->rspecifier = args->values[2];
    CHL_TRY(read_graph(self, args->values[1]));
    CHL_TRY(cli_device_open(&self->device, &options->device, &self->decoder, options->num_threads));
  }
  const chl_codec *codec = options->determinize ? &chl_compact_lattice_codec : &chl_lattice_codec;
  CHL_TRY(chl_writer_open(&self->lattices, args->values[3], codec, CLI_IO_FLAGS));
  CHL_TRY(
      chl_writer_open(&self->transcripts, args->values[4], &chl_int_vector_codec, CLI_IO_FLAGS));
  return chl_writer_open(&self->alignments, args->values[5], &chl_int_vector_codec, CLI_IO_FLAGS);
}

static chl_status generate(generator *self, const cli_args *args) {
  self->options.search.size = sizeof self->options.search;
  self->options.search.lm_weight = 1;
  self->options.search.room = self->options.device.room;
  CHL_TRY(chl_check_search_options(&self->options.search, &self->decoder));
  CHL_TRY(open_files(self, args));
  cli_job job = {.rspecifier = self->rspecifier,
                 .codec = self->outputs != NULL ? &chl_fst_codec : &chl_matrix_codec,
                 .num_threads = self->options.num_threads,
                 .context = self,
                 .work_size = sizeof(utterance),
                 .clear_work = clear_utterance,
                 .prepare = self->outputs != NULL ? look_up_outputs : NULL,
                 .transform = search_utterance,
                 .emit = write_utterance,
                 .skip_bad_records = true};
  cli_device_add_steps(&job, &self->device, start_search);
  cli_counts counts;
  CHL_TRY(cli_run_job(&counts, &job));
  chl_info("Done %zu utterances, failed for %zu", counts.done, counts.failed);
  if (counts.done == 0)
    return chl_fail(CHL_INVALID, "%s: no utterance was decoded", job.rspecifier);
  chl_info("Overall log-likelihood per frame is %g over %lld frames.",
           self->log_likelihood / (double)self->num_frames, (long long)self->num_frames);
  return CHL_OK;
}

static chl_status generate_and_close(const void *options, const cli_args *args) {
  generator self = {.options = *(const latgen_options *)options};
  chl_status status = generate(&self, args);
  status = chl_lookup_close(self.outputs, status);
  status = chl_writer_close(self.lattices, status);
  status = chl_writer_close(self.transcripts, status);
  status = chl_writer_close(self.alignments, status);
  cli_device_close(&self.device);
  chl_decoder_clear(&self.decoder);
  chl_symbols_clear(&self.words);
  chl_transition_model_clear(&self.model);
  return status;
}

static chl_status run_latgen(const void *options, const cli_args *args) {
  const char *profile = ((const latgen_options *)options)->device.memory_profile;
  return cli_run_profiled(profile, generate_and_close, options, args);
}

#define LATGEN_ARGUMENTS                                                                \
  "<model> <graph-in or graphs-rspecifier> <loglikes-rspecifier> <lattice-wspecifier> " \
  "[<words-wspecifier> [<alignments-wspecifier>]]"

const cli_command cli_latgen_commands[] = {
    {.name = "latgen-faster-mapped",
     .summary = "Search a graph such as HCLG with log-likelihoods, and write lattices",
     .arguments = LATGEN_ARGUMENTS,
     .details = "The model only maps transition-ids to columns. Acoustic costs are written "
                "unscaled.",
     .min_args = 4,
     .max_args = 6,
     .options = latgen_table,
     .options_size = sizeof(latgen_options),
     .replaces_kaldi = true,
     .run = run_latgen},
    {.name = "latgen-faster-mapped-parallel",
     .summary = "The same as latgen-faster-mapped, which also takes --num-threads",
     .arguments = LATGEN_ARGUMENTS,
     .min_args = 4,
     .max_args = 6,
     .options = latgen_table,
     .options_size = sizeof(latgen_options),
     .replaces_kaldi = true,
     .run = run_latgen},
    {0},
};
