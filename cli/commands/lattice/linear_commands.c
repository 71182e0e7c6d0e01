// Commands that turn linear lattices into other things, and back.
#include "base/log.h"
#include "base/macros.h"
#include "commands/lattice/lattice_job.h"
#include "frame/command.h"
#include "fst/union.h"
#include "io/basic.h"
#include "lat/convert.h"
#include "lat/ctm.h"
#include "lat/nbest.h"
#include "lat/prepare.h"

// The four tables that hold a path between them.
enum { ALIGNMENTS, WORDS, GRAPH_COSTS, ACOUSTIC_COSTS, NUM_PARTS };

static const chl_codec *const part_codecs[NUM_PARTS] = {
    &chl_int_vector_codec, &chl_int_vector_codec, &chl_float_codec, &chl_float_codec};

static void clear_symbols(void *work) { chl_path_symbols_clear(work); }

// Dead ends do not count as branches. A record's work is a chl_path_symbols.
static chl_status spell_path(void *context, const cli_record *record) {
  (void)context;
  if (chl_fst_path_symbols(record->work, record->input) == CHL_OK) return CHL_OK;
  CHL_TRY(chl_lattice_trim(record->input));
  return chl_fst_path_symbols(record->work, record->input);
}

// nbest-to-linear.

static chl_status write_parts(void *context, const cli_record *record) {
  chl_writer **writers = context;
  const chl_path_symbols *path = record->work;
  const void *parts[NUM_PARTS] = {chl_path_alignment(path, record->input), &path->output,
                                  &path->costs.graph, &path->costs.acoustic};
  for (int i = 0; i < NUM_PARTS; i++) CHL_TRY(chl_writer_put(writers[i], record->key, parts[i]));
  return CHL_OK;
}

static chl_status run_to_linear(const void *options, const cli_args *args) {
  chl_writer *writers[NUM_PARTS] = {0};
  chl_status status = CHL_OK;
  for (int i = 0; i < NUM_PARTS && status == CHL_OK; i++) {
    status = chl_writer_open(&writers[i], args->values[1 + i], part_codecs[i], CLI_IO_FLAGS);
  }
  const cli_lattice_job job = {
      .steps = {.rspecifier = args->values[0],
                .codec = &chl_any_lattice_codec,
                .num_threads = ((const cli_thread_options *)options)->num_threads,
                .context = writers,
                .work_size = sizeof(chl_path_symbols),
                .clear_work = clear_symbols,
                .transform = spell_path,
                .emit = write_parts},
      .policy = CLI_KEEP_EMPTY};
  cli_counts counts = {0};
  if (status == CHL_OK) status = cli_run_lattice_job(&counts, &job);
  for (int i = 0; i < NUM_PARTS; i++) status = chl_writer_close(writers[i], status);
  CHL_TRY(status);
  chl_info("Split %zu paths, and skipped %zu.", counts.done, counts.failed);
  return cli_require_done(&counts, args->values[0]);
}

// linear-to-nbest. Its records are alignments.

typedef struct {
  const char *const *rspecifiers;
  chl_lookup *lookups[NUM_PARTS];
  chl_writer *writer;
} path_maker;

typedef struct {
  chl_ints words;
  chl_weight costs;
  chl_fst path;
} path_parts;

static void clear_parts(void *work) {
  path_parts *parts = work;
  chl_vec_clear(&parts->words);
  chl_fst_clear(&parts->path);
}

static chl_status find_part(const void **part, path_maker *self, int which, const char *key) {
  static const float no_cost = 0;
  *part = &no_cost;
  if (self->lookups[which] == NULL) return CHL_OK;
  CHL_TRY(chl_lookup_find(part, self->lookups[which], key));
  return *part != NULL ? CHL_OK
                       : chl_fail(CHL_INVALID, "it is not in %s", self->rspecifiers[which]);
}

static chl_status gather_parts(void *context, const cli_record *record) {
  const void *found[NUM_PARTS];
  for (int i = WORDS; i < NUM_PARTS; i++) CHL_TRY(find_part(&found[i], context, i, record->key));
  path_parts *parts = record->work;
  parts->costs.graph = *(const float *)found[GRAPH_COSTS];
  parts->costs.acoustic = *(const float *)found[ACOUSTIC_COSTS];
  const chl_ints *words = found[WORDS];
  return chl_vec_assign(&parts->words, words->data, words->size);
}

static chl_status make_path(void *context, const cli_record *record) {
  const path_maker *self = context;
  const chl_ints *alignment = record->input;
  path_parts *parts = record->work;
  return chl_context(chl_lattice_from_linear(&parts->path, chl_span_of(alignment),
                                             chl_span_of(&parts->words), parts->costs),
                     "with its words from %s", self->rspecifiers[WORDS]);
}

static chl_status write_path(void *context, const cli_record *record) {
  const path_maker *self = context;
  const chl_fst *path = &((const path_parts *)record->work)->path;
  if (chl_fst_check_costs(path) != CHL_OK) chl_warn("key %s: %s", record->key, chl_error_message());
  return chl_writer_put(self->writer, record->key, path);
}

static chl_status make_paths(cli_counts *counts, path_maker *self, int num_threads) {
  const char *const *args = self->rspecifiers;
  for (int i = WORDS; i < NUM_PARTS; i++) {
    if (i != WORDS && *args[i] == '\0') continue;
    CHL_TRY(chl_lookup_open(&self->lookups[i], args[i], part_codecs[i], CLI_IO_FLAGS));
  }
  CHL_TRY(chl_writer_open(&self->writer, args[4], &chl_compact_lattice_codec, CLI_IO_FLAGS));
  const cli_job job = {.rspecifier = args[ALIGNMENTS],
                       .codec = part_codecs[ALIGNMENTS],
                       .num_threads = num_threads,
                       .context = self,
                       .work_size = sizeof(path_parts),
                       .clear_work = clear_parts,
                       .prepare = gather_parts,
                       .transform = make_path,
                       .emit = write_path};
  return cli_run_job(counts, &job);
}

static chl_status run_from_linear(const void *options, const cli_args *args) {
  path_maker self = {.rspecifiers = args->values};
  cli_counts counts = {0};
  chl_status status =
      make_paths(&counts, &self, ((const cli_thread_options *)options)->num_threads);
  for (int i = 0; i < NUM_PARTS; i++) status = chl_lookup_close(self.lookups[i], status);
  CHL_TRY(chl_writer_close(self.writer, status));
  chl_info("Made %zu paths.", counts.done);
  return cli_require_done(&counts, args->values[0]);
}

// nbest-to-lattice.

typedef struct {
  chl_writer *writer;
  chl_chars utterance;  // With a terminator; empty before the first entry.
  chl_builder paths;
  chl_fst lattice;
  size_t num_utterances;
} path_joiner;

static chl_status write_joined(path_joiner *self) {
  if (self->utterance.size == 0) return CHL_OK;
  self->paths.kind = CHL_FST_COMPACT_LATTICE;
  CHL_TRY(chl_builder_finish(&self->lattice, &self->paths));
  self->num_utterances++;
  return chl_writer_put(self->writer, self->utterance.data, &self->lattice);
}

static chl_status join_path(void *context, const cli_record *record) {
  path_joiner *self = context;
  const char *dash = strrchr(record->key, '-');
  if (dash == NULL || dash == record->key) {
    return chl_fail(CHL_INVALID, "the key of an n-best entry is an utterance, a dash and a rank");
  }
  const size_t length = (size_t)(dash - record->key);
  if (self->utterance.size != length + 1 ||
      memcmp(self->utterance.data, record->key, length) != 0) {
    CHL_TRY(write_joined(self));
    CHL_TRY(chl_vec_assign(&self->utterance, record->key, length + 1));
    self->utterance.data[length] = '\0';
  }
  chl_builder_add_alternative(&self->paths, record->input);
  return self->paths.status;
}

static chl_status run_to_lattice(const void *options, const cli_args *args) {
  path_joiner self = {0};
  CHL_TRY(chl_writer_open(&self.writer, args->values[1], &chl_compact_lattice_codec, CLI_IO_FLAGS));
  const cli_lattice_job job = {
      .steps = {.rspecifier = args->values[0],
                .num_threads = ((const cli_thread_options *)options)->num_threads,
                .context = &self,
                .emit = join_path},
      .policy = CLI_KEEP_EMPTY};
  cli_counts counts;
  chl_status status = cli_run_lattice_job(&counts, &job);
  if (status == CHL_OK) status = write_joined(&self);
  chl_vec_clear(&self.utterance);
  chl_builder_clear(&self.paths);
  chl_fst_clear(&self.lattice);
  CHL_TRY(chl_writer_close(self.writer, status));
  chl_info("Joined %zu paths into %zu lattices.", counts.done, self.num_utterances);
  return cli_require_done(&counts, args->values[0]);
}

// nbest-to-ctm.

typedef struct {
  bool print_silence;
  float frame_shift;
  int32_t precision, num_threads;
} ctm_options;

static const chl_option ctm_table[] = {
    CHL_OPTION(ctm_options, print_silence, "print-silence", "false",
               "Also write arcs that have no word, as word 0"),
    CHL_OPTION_IN(ctm_options, frame_shift, "frame-shift", "0.01", 0, 1e6, "Seconds a frame"),
    CHL_OPTION_IN(ctm_options, precision, "precision", "2", 0, 100,
                  "Decimals in times; at least 3 or 4 are given if the frame shift needs them"),
    CLI_NUM_THREADS_OPTION(ctm_options),
    {0},
};

typedef struct {
  const ctm_options *options;
  const char *rspecifier;
  chl_ctm_format format;
  chl_timed_words words;
  chl_output output;
} ctm_writer;

// As in Kaldi, the default shift, which as a float lies just below 0.01, gets three decimals.
static int choose_digits(const ctm_options *options) {
  const double shift = options->frame_shift;
  return CHL_MAX(options->precision, shift < 0.001 ? 4 : shift < 0.01 ? 3 : 0);
}

static chl_status check_path(void *context, const cli_record *record) {
  CHL_TRY(spell_path(context, record));
  return chl_lattice_convert(record->input, CHL_FST_COMPACT_LATTICE);
}

static chl_status write_ctm(void *context, const cli_record *record) {
  ctm_writer *self = context;
  const chl_fst *path = record->input;
  CHL_TRY(chl_path_timed_words(&self->words, path, self->options->print_silence));
  chl_write_ctm(&self->output, record->key, &self->words, self->format);
  int32_t state = path->start;
  while (!chl_fst_is_final(path, state)) state = chl_arcs_begin(path, state)->next;
  if (path->final[state].string != 0) {
    chl_warn("%s: key %s: the final weight has frames, so the words are probably not aligned",
             self->rspecifier, record->key);
  }
  return chl_output_commit(&self->output);
}

static chl_status run_to_ctm(const void *options, const cli_args *args) {
  ctm_writer self = {.options = options, .rspecifier = args->values[0]};
  self.format = (chl_ctm_format){self.options->frame_shift, choose_digits(options), false};
  CHL_TRY(chl_output_open(&self.output, args->values[1], CLI_IO_FLAGS));
  const cli_lattice_job job = {.steps = {.rspecifier = args->values[0],
                                         .codec = &chl_any_lattice_codec,
                                         .num_threads = self.options->num_threads,
                                         .context = &self,
                                         .work_size = sizeof(chl_path_symbols),
                                         .clear_work = clear_symbols,
                                         .transform = check_path,
                                         .emit = write_ctm}};
  cli_counts counts;
  const chl_status status = cli_run_lattice_job(&counts, &job);
  chl_vec_clear(&self.words);
  CHL_TRY(chl_output_close(&self.output, status));
  chl_info("Wrote the times of %zu paths, and skipped %zu.", counts.done, counts.failed);
  return cli_require_done(&counts, args->values[0]);
}

const cli_command cli_linear_commands[] = {
    {.name = "nbest-to-linear",
     .summary = "Split linear lattices into alignments, words and costs",
     .arguments = "<nbest-rspecifier> <alignments-wspecifier> [<transcriptions-wspecifier> "
                  "[<lm-cost-wspecifier> [<ac-cost-wspecifier>]]]",
     .details = "Give '' for a table that is not wanted.",
     .min_args = 2,
     .max_args = 5,
     .options = cli_thread_option_table,
     .options_size = sizeof(cli_thread_options),
     .replaces_kaldi = true,
     .run = run_to_linear},
    {.name = "linear-to-nbest",
     .summary = "Join alignments, words and costs into linear lattices",
     .arguments = "<alignments-rspecifier> <transcriptions-rspecifier> <lm-cost-rspecifier> "
                  "<ac-cost-rspecifier> <nbest-wspecifier>",
     .details = "Give '' for a table of costs to make them zero.",
     .min_args = 5,
     .max_args = 5,
     .options = cli_thread_option_table,
     .options_size = sizeof(cli_thread_options),
     .replaces_kaldi = true,
     .run = run_from_linear},
    {.name = "nbest-to-lattice",
     .summary = "Unite each utterance's n-best entries in one lattice",
     .arguments = "<nbest-rspecifier> <lattice-wspecifier>",
     .details = "Consecutive entries whose keys agree up to the last dash belong to one utterance.",
     .min_args = 2,
     .max_args = 2,
     .options = cli_thread_option_table,
     .options_size = sizeof(cli_thread_options),
     .replaces_kaldi = true,
     .run = run_to_lattice},
    {.name = "nbest-to-ctm",
     .summary = "Write the times of the words in linear lattices",
     .arguments = "<nbest-rspecifier> <ctm-wxfilename>",
     .details = "Each line is 'key 1 begin duration word-id'. The times are right only if the "
                "lattices have been through lattice-align-words.",
     .min_args = 2,
     .max_args = 2,
     .options = ctm_table,
     .options_size = sizeof(ctm_options),
     .replaces_kaldi = true,
     .run = run_to_ctm},
    {0},
};
