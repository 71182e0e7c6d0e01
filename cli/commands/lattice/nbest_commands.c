// Commands that find the best paths of lattices.
#include "base/log.h"
#include "base/number.h"
#include "commands/lattice/lattice_job.h"
#include "commands/lattice/transcript.h"
#include "frame/command.h"
#include "frame/values.h"
#include "fst/map.h"
#include "fst/paths.h"
#include "io/basic.h"
#include "io/symbols.h"
#include "lat/convert.h"
#include "lat/nbest.h"
#include "lat/prepare.h"

typedef struct {
  chl_ranking ranking;
  int32_t n, seed;
  bool random, unique;
  const char *symbol_table;
  int32_t num_threads;
} path_options;

#define RANKING_OPTIONS                                                   \
  CHL_OPTION(path_options, ranking.acoustic_scale, "acoustic-scale", "1", \
             "Weight of acoustic costs in ranking paths"),                \
      CHL_OPTION(path_options, ranking.lm_scale, "lm-scale", "1",         \
                 "Weight of graph costs in ranking paths"),               \
      CLI_NUM_THREADS_OPTION(path_options)

static const chl_option nbest_table[] = {
    CHL_OPTION_IN(path_options, n, "n", "1", 1, INT32_MAX, "Paths to write for each lattice"),
    CHL_OPTION(path_options, unique, "unique", "false",
               "Write only the best path for each word sequence"),
    CHL_OPTION(path_options, random, "random", "false",
               "Draw paths at random instead, and write them with no costs"),
    CHL_OPTION(path_options, seed, "srand", "0", "Seed for --random"),
    RANKING_OPTIONS,
    {0},
};

static const chl_option one_best_table[] = {
    CHL_OPTION(path_options, ranking.word_penalty, "word-ins-penalty", "0",
               "Cost of each word in ranking paths"),
    RANKING_OPTIONS,
    {0},
};

static const chl_option best_path_table[] = {
    CHL_OPTION(path_options, symbol_table, "word-symbol-table", "",
               "A words.txt with which to show each transcription on standard error"),
    RANKING_OPTIONS,
    {0},
};

static chl_status check_ranking(chl_ranking ranking, bool invertible) {
  CHL_TRY(cli_check_scale("acoustic-scale", ranking.acoustic_scale, invertible));
  CHL_TRY(cli_check_scale("lm-scale", ranking.lm_scale, invertible));
  return cli_check_scale("word-ins-penalty", ranking.word_penalty, false);
}

// lattice-to-nbest. A record's work is a chl_path_list.

typedef struct {
  const path_options *options;
  chl_writer *writer;
  chl_chars key;
  size_t num_paths;
} nbest_lister;

static void clear_nbest(void *work) { chl_path_list_clear(work); }

static chl_status find_nbest(void *context, const cli_record *record) {
  const path_options *options = ((const nbest_lister *)context)->options;
  chl_path_list *nbest = record->work;
  if (options->random) {
    chl_random random =
        chl_random_stream((uint64_t)options->seed, chl_hash(record->key, strlen(record->key)));
    CHL_TRY(chl_lattice_random_paths(nbest, record->input, options->n, &random));
  } else {
    CHL_TRY(chl_lattice_nbest(nbest, record->input, options->ranking, options->n, options->unique));
  }
  return nbest->size == 0 ? chl_fail(CHL_INVALID, CHL_NO_PATH_MESSAGE) : CHL_OK;
}

static chl_status write_nbest(void *context, const cli_record *record) {
  nbest_lister *self = context;
  const chl_path_list *nbest = record->work;
  const size_t length = strlen(record->key);
  CHL_TRY(chl_vec_resize(&self->key, length + 1 + CHL_NUMBER_SIZE));
  memcpy(self->key.data, record->key, length);
  self->key.data[length] = '-';
  for (size_t i = 0; i < nbest->size; i++) {
    chl_format_int(self->key.data + length + 1, (int64_t)i + 1);
    CHL_TRY(chl_writer_put(self->writer, self->key.data, &nbest->data[i]));
  }
  self->num_paths += nbest->size;
  return CHL_OK;
}

static chl_status run_to_nbest(const void *options, const cli_args *args) {
  nbest_lister self = {.options = options};
  CHL_TRY(check_ranking(self.options->ranking, true));
  if (self.options->random && self.options->unique) {
    return chl_fail(CHL_INVALID, "--random and --unique exclude each other");
  }
  CHL_TRY(chl_writer_open(&self.writer, args->values[1], &chl_compact_lattice_codec, CLI_IO_FLAGS));
  const cli_lattice_job job = {.steps = {.rspecifier = args->values[0],
                                         .codec = &chl_any_lattice_codec,
                                         .num_threads = self.options->num_threads,
                                         .context = &self,
                                         .work_size = sizeof(chl_path_list),
                                         .clear_work = clear_nbest,
                                         .transform = find_nbest,
                                         .emit = write_nbest}};
  cli_counts counts;
  const chl_status status = cli_run_lattice_job(&counts, &job);
  chl_vec_clear(&self.key);
  CHL_TRY(chl_writer_close(self.writer, status));
  chl_info("Wrote %zu paths of %zu lattices, and skipped %zu.", self.num_paths, counts.done,
           counts.failed);
  return cli_require_done(&counts, args->values[0]);
}

// lattice-1best.

static chl_status keep_best_path(chl_fst *lattice, chl_ranking ranking) {
  chl_fst path = {0};
  CHL_TRY(chl_lattice_best_path(&path, lattice, ranking));
  chl_fst_move(lattice, &path);
  return chl_fst_is_empty(lattice) ? chl_fail(CHL_INVALID, CHL_NO_PATH_MESSAGE) : CHL_OK;
}

// Dead ends would change which arcs conversion joins.
static chl_status find_one_best(void *context, const cli_record *record) {
  chl_fst *lattice = record->input;
  if (lattice->kind == CHL_FST_LATTICE) CHL_TRY(chl_lattice_trim(lattice));
  CHL_TRY(chl_lattice_convert(lattice, CHL_FST_COMPACT_LATTICE));
  return keep_best_path(lattice, *(const chl_ranking *)context);
}

static chl_status run_one_best(const void *given, const cli_args *args) {
  path_options options = *(const path_options *)given;
  CHL_TRY(check_ranking(options.ranking, true));
  const cli_lattice_job job = {.steps = {.rspecifier = args->values[0],
                                         .codec = &chl_any_lattice_codec,
                                         .num_threads = options.num_threads,
                                         .context = &options.ranking,
                                         .transform = find_one_best},
                               .wspecifier = args->values[1]};
  cli_counts counts;
  CHL_TRY(cli_run_lattice_job(&counts, &job));
  chl_info("Wrote the best paths of %zu lattices, and skipped %zu.", counts.done, counts.failed);
  return cli_require_done(&counts, args->values[0]);
}

// lattice-best-path. A record's work is a chl_path_symbols.

typedef struct {
  const path_options *options;
  chl_symbols symbols;
  chl_writer *words, *alignments;
  double graph_cost, acoustic_cost;
  size_t num_frames;
} transcriber;

static void clear_symbols(void *work) { chl_path_symbols_clear(work); }

static chl_status spell_best_path(void *context, const cli_record *record) {
  const chl_ranking ranking = ((const transcriber *)context)->options->ranking;
  chl_fst_scale(record->input, ranking.lm_scale, ranking.acoustic_scale);
  CHL_TRY(keep_best_path(record->input, (chl_ranking){1, 1, 0}));
  return chl_fst_path_symbols(record->work, record->input);
}

static chl_status write_transcription(void *context, const cli_record *record) {
  transcriber *self = context;
  const chl_path_symbols *path = record->work;
  const chl_ints *alignment = chl_path_alignment(path, record->input);
  chl_info("key %s: graph cost %g + acoustic cost %g = %g in %zu frames", record->key,
           path->costs.graph, path->costs.acoustic, chl_weight_cost(path->costs), alignment->size);
  self->graph_cost += path->costs.graph;
  self->acoustic_cost += path->costs.acoustic;
  self->num_frames += alignment->size;
  CHL_TRY(chl_writer_put(self->words, record->key, &path->output));
  CHL_TRY(chl_writer_put(self->alignments, record->key, alignment));
  if (*self->options->symbol_table == '\0') return CHL_OK;
  return cli_print_transcript(record->key, "", &path->output, &self->symbols);
}

static chl_status transcribe(cli_counts *counts, transcriber *self, const char *const *args) {
  const path_options *options = self->options;
  CHL_TRY(check_ranking(options->ranking, false));
  if (*options->symbol_table != '\0') {
    CHL_TRY(chl_symbols_read(&self->symbols, options->symbol_table, CLI_IO_FLAGS));
  }
  CHL_TRY(chl_writer_open(&self->words, args[1], &chl_int_vector_codec, CLI_IO_FLAGS));
  CHL_TRY(chl_writer_open(&self->alignments, args[2], &chl_int_vector_codec, CLI_IO_FLAGS));
  const cli_lattice_job job = {.steps = {.rspecifier = args[0],
                                         .codec = &chl_any_lattice_codec,
                                         .num_threads = options->num_threads,
                                         .context = self,
                                         .work_size = sizeof(chl_path_symbols),
                                         .clear_work = clear_symbols,
                                         .transform = spell_best_path,
                                         .emit = write_transcription}};
  return cli_run_lattice_job(counts, &job);
}

static chl_status run_best_path(const void *options, const cli_args *args) {
  transcriber self = {.options = options};
  cli_counts counts = {0};
  const chl_status status = transcribe(&counts, &self, args->values);
  chl_symbols_clear(&self.symbols);
  CHL_TRY(chl_writer_close(self.alignments, chl_writer_close(self.words, status)));
  if (self.num_frames > 0) {
    const double frames = (double)self.num_frames;
    chl_info("A frame costs on average %g in the graph + %g in acoustics = %g, in %zu frames.",
             self.graph_cost / frames, self.acoustic_cost / frames,
             (self.graph_cost + self.acoustic_cost) / frames, self.num_frames);
  }
  chl_info("Transcribed %zu lattices, and skipped %zu.", counts.done, counts.failed);
  return cli_require_done(&counts, args->values[0]);
}

const cli_command cli_nbest_commands[] = {
    {.name = "lattice-best-path",
     .summary = "Write the words and the alignment of each lattice's best path",
     .arguments = "<lattice-rspecifier> [<transcriptions-wspecifier> [<alignments-wspecifier>]]",
     .min_args = 1,
     .max_args = 3,
     .options = best_path_table,
     .options_size = sizeof(path_options),
     .replaces_kaldi = true,
     .run = run_best_path},
    {.name = "lattice-1best",
     .summary = "Reduce each lattice to its best path",
     .arguments = "<lattice-rspecifier> <lattice-wspecifier>",
     .details = "The scales and the penalty only choose the path, which keeps its own costs.",
     .min_args = 2,
     .max_args = 2,
     .options = one_best_table,
     .options_size = sizeof(path_options),
     .replaces_kaldi = true,
     .run = run_one_best},
    {.name = "lattice-to-nbest",
     .summary = "Write each lattice's n best paths, as linear lattices",
     .arguments = "<lattice-rspecifier> <nbest-wspecifier>",
     .details = "The paths of key K are K-1, K-2 and so on, best first, and keep their own costs. "
                "In a lattice that is not determinised, many paths have the same words: see "
                "--unique.",
     .min_args = 2,
     .max_args = 2,
     .options = nbest_table,
     .options_size = sizeof(path_options),
     .replaces_kaldi = true,
     .run = run_to_nbest},
    {0},
};
