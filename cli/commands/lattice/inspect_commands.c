// Commands that tell what a lattice holds: its nearest path to the truth, its depth, its picture.
#include "base/log.h"
#include "base/macros.h"
#include "commands/lattice/lattice_job.h"
#include "commands/lattice/transcript.h"
#include "frame/command.h"
#include "frame/values.h"
#include "io/basic.h"
#include "io/lines.h"
#include "lat/depth.h"
#include "lat/draw.h"
#include "lat/graphviz.h"
#include "lat/oracle.h"
#include "lat/oracle_path.h"

typedef struct {
  const char *word_symbol_table, *wildcard_symbols, *wildcard_symbols_list, *write_lattices;
  int32_t num_threads;
} oracle_options;

static const chl_option oracle_table[] = {
    CHL_OPTION(oracle_options, word_symbol_table, "word-symbol-table", "",
               "A words.txt with which to log each oracle and reference"),
    CHL_OPTION(oracle_options, wildcard_symbols, "wildcard-symbols", "",
               "Ids of words to ignore on both sides, as in 3:17"),
    CHL_OPTION(oracle_options, wildcard_symbols_list, "wildcard-symbols-list", "",
               "A file of such words, one on each line; needs --word-symbol-table"),
    CHL_OPTION(oracle_options, write_lattices, "write-lattices", "",
               "A wspecifier for each oracle's path, with its costs and alignment"),
    CLI_NUM_THREADS_OPTION(oracle_options),
    {0},
};

typedef struct {
  const oracle_options *options;
  chl_symbols symbols;
  chl_intern wildcards;
  chl_lookup *references;
  chl_writer *words, *distances, *paths;
  chl_word_errors total;
} oracle_run;

typedef struct {
  chl_ints reference;
  chl_oracle oracle;
  chl_fst path;
} oracle_work;

static void clear_oracle_work(void *work) {
  oracle_work *self = work;
  chl_vec_clear(&self->reference);
  chl_oracle_clear(&self->oracle);
  chl_fst_clear(&self->path);
}

static chl_status add_listed_wildcard(void *context, const chl_lines *lines) {
  oracle_run *self = context;
  const int32_t word = chl_symbols_id(&self->symbols, lines->text);
  if (word < 0) {
    return chl_fail(CHL_INVALID, "%s is not in the symbol table%s", lines->text,
                    self->symbols.origin.text);
  }
  return chl_add_wildcard(&self->wildcards, word);
}

static chl_status read_wildcards(oracle_run *self) {
  const oracle_options *options = self->options;
  if (*options->wildcard_symbols_list != '\0') {
    if (*options->wildcard_symbols != '\0' || *options->word_symbol_table == '\0') {
      return chl_fail(CHL_INVALID,
                      "--wildcard-symbols-list needs --word-symbol-table, and excludes "
                      "--wildcard-symbols");
    }
    return chl_read_lines(options->wildcard_symbols_list, CLI_IO_FLAGS, add_listed_wildcard, self);
  }
  chl_ints ids = {0};
  chl_status status = cli_parse_ids(&ids, "wildcard-symbols", options->wildcard_symbols, 0);
  for (size_t i = 0; status == CHL_OK && i < ids.size; i++) {
    status = chl_add_wildcard(&self->wildcards, ids.data[i]);
  }
  chl_vec_clear(&ids);
  return status;
}

static chl_status find_reference(void *context, const cli_record *record) {
  return cli_find_transcript(&((oracle_work *)record->work)->reference,
                             ((oracle_run *)context)->references, record->key, "reference");
}

static chl_status find_oracle(void *context, const cli_record *record) {
  const oracle_run *self = context;
  oracle_work *work = record->work;
  const chl_span reference = chl_span_of(&work->reference);
  CHL_TRY(chl_lattice_oracle(&work->oracle, record->input, reference, &self->wildcards,
                             CHL_ORACLE_BLOCK_CELLS));
  if (self->paths == NULL) return CHL_OK;
  const chl_span words = chl_span_of(&work->oracle.words);
  return chl_lattice_path_of_words(&work->path, record->input, words, &self->wildcards);
}

// Kaldi's scripts read this line by column.
static void log_total(const chl_word_errors *errors) {
  chl_info("Overall %%WER %g [ %lld / %lld, %lld insertions, %lld deletions, %lld substitutions ]",
           chl_error_rate(errors), (long long)chl_total_errors(errors), (long long)errors->words,
           (long long)errors->insertions, (long long)errors->deletions,
           (long long)errors->substitutions);
}

static chl_status write_oracle(void *context, const cli_record *record) {
  oracle_run *self = context;
  const oracle_work *work = record->work;
  const chl_oracle *oracle = &work->oracle;
  const int32_t distance = (int32_t)chl_total_errors(&oracle->errors);
  chl_add_word_errors(&self->total, &oracle->errors);
  const chl_word_errors *errors = &oracle->errors;
  chl_info("key %s: %d errors in %lld words: %lld inserted, %lld deleted and %lld substituted",
           record->key, distance, (long long)errors->words, (long long)errors->insertions,
           (long long)errors->deletions, (long long)errors->substitutions);
  if (*self->options->word_symbol_table != '\0') {
    CHL_TRY(cli_print_transcript(record->key, "(oracle) ", &oracle->words, &self->symbols));
    CHL_TRY(cli_print_transcript(record->key, "(reference) ", &oracle->reference, &self->symbols));
  }
  CHL_TRY(chl_writer_put(self->distances, record->key, &distance));
  CHL_TRY(chl_writer_put(self->paths, record->key, &work->path));
  return chl_writer_put(self->words, record->key, &oracle->words);
}

static chl_status find_all_oracles(oracle_run *self, const char *const *args) {
  const oracle_options *options = self->options;
  if (*options->word_symbol_table != '\0') {
    CHL_TRY(chl_symbols_read(&self->symbols, options->word_symbol_table, CLI_IO_FLAGS));
  }
  CHL_TRY(read_wildcards(self));
  CHL_TRY(chl_lookup_open(&self->references, args[1], &chl_int_vector_codec, CLI_IO_FLAGS));
  CHL_TRY(chl_writer_open(&self->words, args[2], &chl_int_vector_codec, CLI_IO_FLAGS));
  CHL_TRY(chl_writer_open(&self->distances, args[3], &chl_int32_codec, CLI_IO_FLAGS));
  CHL_TRY(chl_writer_open(&self->paths, options->write_lattices, &chl_compact_lattice_codec,
                          CLI_IO_FLAGS));
  const cli_lattice_job job = {.steps = {.rspecifier = args[0],
                                         .codec = &chl_any_lattice_codec,
                                         .num_threads = options->num_threads,
                                         .context = self,
                                         .work_size = sizeof(oracle_work),
                                         .clear_work = clear_oracle_work,
                                         .prepare = find_reference,
                                         .transform = find_oracle,
                                         .emit = write_oracle}};
  cli_counts counts;
  CHL_TRY(cli_run_lattice_job(&counts, &job));
  log_total(&self->total);
  chl_info("Scored %zu lattices, and skipped %zu.", counts.done, counts.failed);
  return CHL_OK;
}

static chl_status run_oracle(const void *options, const cli_args *args) {
  oracle_run self = {.options = options};
  chl_status status = find_all_oracles(&self, args->values);
  status = chl_writer_close(self.paths, chl_writer_close(self.distances, status));
  status = chl_lookup_close(self.references, chl_writer_close(self.words, status));
  chl_symbols_clear(&self.symbols);
  chl_intern_clear(&self.wildcards);
  return status;
}

typedef struct {
  chl_writer *writer;
  double crossings;
  int64_t num_frames;
} depth_run;

static chl_status measure_depth(void *context, const cli_record *record) {
  (void)context;
  return chl_lattice_depth(record->work, record->input);
}

static chl_status write_depth(void *context, const cli_record *record) {
  depth_run *self = context;
  const chl_depth *result = record->work;
  self->crossings += (double)result->depth * result->num_frames;
  self->num_frames += result->num_frames;
  return chl_writer_put(self->writer, record->key, &result->depth);
}

static chl_status run_depth(const void *options, const cli_args *args) {
  depth_run self = {0};
  CHL_TRY(chl_writer_open(&self.writer, args->values[1], &chl_float_codec, CLI_IO_FLAGS));
  const cli_lattice_job job = {
      .steps = {.rspecifier = args->values[0],
                .codec = &chl_any_lattice_codec,
                .num_threads = ((const cli_thread_options *)options)->num_threads,
                .context = &self,
                .work_size = sizeof(chl_depth),
                .transform = measure_depth,
                .emit = write_depth}};
  CHL_TRY(chl_writer_close(self.writer, cli_run_and_report(&(cli_counts){0}, &job)));
  // Kaldi's scripts read this line by column.
  chl_info("Overall density is %g over %lld frames.", self.crossings / (double)self.num_frames,
           (long long)self.num_frames);
  return CHL_OK;
}

typedef struct {
  const char *key, *word_symbol_table, *format;
  chl_draw_options draw;
} picture_options;

static const chl_option picture_table[] = {
    CHL_OPTION(picture_options, key, "key", "", "The lattice to draw; the first if empty"),
    CHL_OPTION(picture_options, word_symbol_table, "word-symbol-table", "",
               "A words.txt, to show words instead of their ids"),
    CHL_OPTION(picture_options, format, "format", "auto",
               "svg, dot, or auto: DOT for a name that ends in .dot or if Graphviz is missing"),
    CHL_OPTIONS_OF(picture_options, draw, NULL, chl_draw_option_table),
    {0},
};

typedef struct {
  const picture_options *options;
  chl_symbols symbols;
  chl_reader *reader;
  chl_fst lattice;
  chl_output dot, out;
} painter;

static chl_status draw_chosen_lattice(painter *self, const char *rspecifier) {
  const picture_options *options = self->options;
  CHL_TRY(chl_reader_open(&self->reader, rspecifier, &chl_any_lattice_codec, CLI_IO_FLAGS));
  const char *key;
  chl_status status;
  while ((status = chl_reader_next(&key, &self->lattice, self->reader)) == CHL_OK) {
    if (*options->key != '\0' && strcmp(key, options->key) != 0) continue;
    if (*options->key == '\0' && chl_fst_is_empty(&self->lattice)) {
      chl_warn("%s: key %s: the lattice is empty", rspecifier, key);
      continue;
    }
    return chl_context(
        chl_lattice_draw(&self->dot, &self->lattice, key, &self->symbols, &options->draw),
        "%s: key %s", rspecifier, key);
  }
  if (status != CHL_END) return status;
  return chl_fail(CHL_INVALID, "%s: there is no lattice %s", rspecifier,
                  *options->key != '\0' ? options->key : "to draw");
}

static chl_status paint(painter *self, const char *rspecifier, const char *wxfilename) {
  enum { SVG, DOT, AUTO };
  static const char *const formats[] = {[SVG] = "svg", [DOT] = "dot", [AUTO] = "auto"};
  int32_t format;
  CHL_TRY(cli_find_choice(&format, "format", self->options->format, formats, CHL_COUNT(formats)));
  const char *table = self->options->word_symbol_table, *extension = strrchr(wxfilename, '.');
  if (format == AUTO && extension != NULL && strcmp(extension, ".dot") == 0) format = DOT;
  CHL_TRY(cli_check_scale("acoustic-scale", self->options->draw.acoustic_scale, false));
  CHL_TRY(cli_check_scale("lm-scale", self->options->draw.lm_scale, false));
  if (*table != '\0') CHL_TRY(chl_symbols_read(&self->symbols, table, CLI_IO_FLAGS));
  CHL_TRY(draw_chosen_lattice(self, rspecifier));
  CHL_TRY(chl_output_open(&self->out, wxfilename, CLI_IO_FLAGS));
  const chl_bytes *dot = &self->dot.buffer;
  if (format != DOT) {
    const chl_status status = chl_render_svg(&self->out, dot->data, dot->size);
    if (status != CHL_UNSUPPORTED || format == SVG) return status;
    chl_warn("%s, so this is DOT text and not SVG", chl_error_message());
  }
  chl_output_write(&self->out, dot->data, dot->size);
  return self->out.status;
}

static chl_status run_draw(const void *options, const cli_args *args) {
  painter self = {.options = options};
  const chl_status status = paint(&self, args->values[0], args->count > 1 ? args->values[1] : "-");
  chl_symbols_clear(&self.symbols);
  chl_fst_clear(&self.lattice);
  chl_vec_clear(&self.dot.buffer);
  return chl_reader_close(self.reader, chl_output_close(&self.out, status));
}

const cli_command cli_inspect_commands[] = {
    {.name = "lattice-oracle",
     .summary = "Find the path with the fewest word errors against a reference",
     .arguments = "<lattice-rspecifier> <reference-rspecifier> <words-wspecifier> "
                  "[<errors-wspecifier>]",
     .details = "References are word ids. The log ends with the error rate of all the oracles.",
     .min_args = 3,
     .max_args = 4,
     .options = oracle_table,
     .options_size = sizeof(oracle_options),
     .replaces_kaldi = true,
     .run = run_oracle},
    {.name = "lattice-depth",
     .summary = "Give the mean number of arcs that cross a frame",
     .arguments = "<lattice-rspecifier> [<depth-wspecifier>]",
     .min_args = 1,
     .max_args = 2,
     .options = cli_thread_option_table,
     .options_size = sizeof(cli_thread_options),
     .replaces_kaldi = true,
     .run = run_depth},
    {.name = "lattice-draw",
     .summary = "Draw a lattice as SVG, with words, posteriors and the best path",
     .arguments = "<lattice-rspecifier> [<picture-wxfilename>]",
     .details =
         "SVG needs Graphviz's dot on the PATH. The picture goes to standard output unless a "
         "file is named.",
     .min_args = 1,
     .max_args = 2,
     .options = picture_table,
     .options_size = sizeof(picture_options),
     .run = run_draw},
    {0},
};
