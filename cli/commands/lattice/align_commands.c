// Commands that find where words and phones begin and end.
#include "base/log.h"
#include "commands/lattice/lattice_job.h"
#include "frame/command.h"
#include "hmm/alignment.h"
#include "io/basic.h"
#include "lat/align_lexicon.h"
#include "lat/align_phones.h"
#include "lat/align_words.h"
#include "lat/ctm.h"

typedef struct {
  chl_align_words_options words;
  chl_align_phones_options phones;
  chl_align_lexicon_options lexicon;
  bool output_error_lats, output_if_empty, allow_duplicate_paths;
  int32_t num_threads;
} align_options;

#define ALIGN_OPTIONS                                                       \
  CHL_OPTION(align_options, output_error_lats, "output-error-lats", "true", \
             "Also write lattices that aligned with errors"),               \
      CLI_NUM_THREADS_OPTION(align_options)

static const chl_option align_words_table[] = {
    CHL_OPTIONS_OF(align_options, words, NULL, chl_align_words_option_table),
    ALIGN_OPTIONS,
    {0},
};

static const chl_option align_lexicon_table[] = {
    CHL_OPTIONS_OF(align_options, lexicon, NULL, chl_align_lexicon_option_table),
    CHL_OPTION(align_options, output_if_empty, "output-if-empty", "false",
               "Write a lattice unchanged if none of its paths aligns"),
    CHL_OPTION(align_options, allow_duplicate_paths, "allow-duplicate-paths", "false",
               "No effect: a path that divides into words in several ways is never an error"),
    ALIGN_OPTIONS,
    {0},
};

static const chl_option align_phones_table[] = {
    CHL_OPTIONS_OF(align_options, phones, NULL, chl_align_phones_option_table),
    ALIGN_OPTIONS,
    {0},
};

typedef struct {
  const align_options *options;
  const char *rspecifier;
  chl_transition_model model;
  chl_word_boundaries boundaries;
  chl_alignment_lexicon lexicon;
  size_t num_faulty;  // Written in spite of a fault.
} aligner;

// A record's work is its fault.
static chl_status accept_alignment(const aligner *self, const cli_record *record) {
  const char *fault = *(const char **)record->work;
  if (fault == NULL) return CHL_OK;
  if (self->options->output_error_lats && !chl_fst_is_empty(record->input)) return CHL_OK;
  return chl_fail(CHL_INVALID, "%s; nothing is written for it", fault);
}

static chl_status align_to_words(void *context, const cli_record *record) {
  const aligner *self = context;
  CHL_TRY(chl_lattice_align_words(record->work, record->input, &self->model, &self->boundaries,
                                  &self->options->words));
  return accept_alignment(self, record);
}

static chl_status align_to_phones(void *context, const cli_record *record) {
  const aligner *self = context;
  CHL_TRY(
      chl_lattice_align_phones(record->work, record->input, &self->model, &self->options->phones));
  return accept_alignment(self, record);
}

static chl_status align_by_lexicon(void *context, const cli_record *record) {
  const aligner *self = context;
  const char **fault = record->work;
  chl_fst aligned = {0};
  bool lost_best_path;
  CHL_TRY(chl_lattice_align_by_lexicon(&aligned, fault, &lost_best_path, record->input,
                                       &self->model, &self->lexicon, &self->options->lexicon));
  if (chl_fst_is_empty(&aligned) && self->options->output_if_empty) {
    chl_fst_clear(&aligned);
    return CHL_OK;
  }
  if (lost_best_path && *fault == NULL) {
    chl_warn("key %s: the best path does not match the lexicon, and was dropped", record->key);
  }
  chl_fst_move(record->input, &aligned);
  return accept_alignment(self, record);
}

static chl_status report_fault(void *context, const cli_record *record) {
  aligner *self = context;
  const char *fault = *(const char **)record->work;
  if (fault == NULL) return CHL_OK;
  chl_warn("%s: key %s: %s; writing it as far as it aligned", self->rspecifier, record->key, fault);
  self->num_faulty++;
  return CHL_OK;
}

// `args` are the model, the input and the output.
static chl_status align_all(aligner *self, cli_step *align, const char *const *args) {
  CHL_TRY(chl_read_file(&self->model, &chl_transition_model_codec, args[0], CLI_IO_FLAGS));
  self->rspecifier = args[1];
  const cli_lattice_job job = {.steps = {.rspecifier = args[1],
                                         .codec = &chl_any_lattice_codec,
                                         .num_threads = self->options->num_threads,
                                         .context = self,
                                         .work_size = sizeof(const char *),
                                         .transform = align,
                                         .emit = report_fault},
                               .wspecifier = args[2]};
  cli_counts counts;
  CHL_TRY(cli_run_lattice_job(&counts, &job));
  const size_t good = counts.done - self->num_faulty, bad = counts.failed + self->num_faulty;
  chl_info("Aligned %zu lattices, and %zu more had errors.", good, bad);
  CHL_TRY(cli_require_done(&counts, args[1]));
  if (good > bad) return CHL_OK;
  return chl_fail(CHL_INVALID, "%s: at least half of the lattices did not align", args[1]);
}

static chl_status run_align_words(const void *options, const cli_args *args) {
  aligner self = {.options = options};
  chl_status status = chl_word_boundaries_read(&self.boundaries, args->values[0], CLI_IO_FLAGS);
  if (status == CHL_OK) status = align_all(&self, align_to_words, args->values + 1);
  chl_word_boundaries_clear(&self.boundaries);
  chl_transition_model_clear(&self.model);
  return status;
}

static chl_status run_align_lexicon(const void *options, const cli_args *args) {
  aligner self = {.options = options};
  chl_status status = chl_alignment_lexicon_read(&self.lexicon, args->values[0], CLI_IO_FLAGS);
  if (status == CHL_OK) status = align_all(&self, align_by_lexicon, args->values + 1);
  chl_alignment_lexicon_clear(&self.lexicon);
  chl_transition_model_clear(&self.model);
  return status;
}

static chl_status run_align_phones(const void *options, const cli_args *args) {
  aligner self = {.options = options};
  const chl_status status = align_all(&self, align_to_phones, args->values);
  chl_transition_model_clear(&self.model);
  return status;
}

typedef struct {
  bool per_frame, write_lengths, ctm_output;
  float frame_shift;
  int32_t num_threads;
} phones_options;

static const chl_option phones_table[] = {
    CHL_OPTION(phones_options, per_frame, "per-frame", "false", "Give a phone for every frame"),
    CHL_OPTION(phones_options, write_lengths, "write-lengths", "false",
               "Give pairs of a phone and its number of frames"),
    CHL_OPTION(phones_options, ctm_output, "ctm-output", "false",
               "Write a CTM file instead of a table"),
    CHL_OPTION_IN(phones_options, frame_shift, "frame-shift", "0.01", 0, 1e6,
                  "Seconds a frame, in the CTM"),
    CLI_NUM_THREADS_OPTION(phones_options),
    {0},
};

typedef struct {
  const phones_options *options;
  chl_transition_model model;
  chl_writer *writer;
  chl_output ctm;
  chl_ints row;
} phone_lister;

static void clear_segments(void *work) { chl_vec_clear((chl_phone_segments *)work); }

static chl_status split_alignment(void *context, const cli_record *record) {
  const phone_lister *self = context;
  const chl_ints *ids = record->input;
  bool is_whole;
  CHL_TRY(chl_split_to_phones(record->work, &is_whole, &self->model, ids->data, ids->size));
  if (!is_whole) chl_warn("key %s: a phone is cut or broken, so the split is a guess", record->key);
  return CHL_OK;
}

static chl_status write_phone_ctm(void *context, const cli_record *record) {
  phone_lister *self = context;
  const chl_phone_segments *segments = record->work;
  const double shift = self->options->frame_shift;
  const int digits = shift >= 0.01 ? 2 : 3;  // 3 for the default, a float just below 0.01.
  double frame = 0;
  for (size_t i = 0; i < segments->size; i++) {
    const chl_phone_segment *segment = &segments->data[i];
    const chl_ctm_line line = {shift * frame, shift * segment->num_frames, segment->phone, NULL};
    chl_write_ctm_line(&self->ctm, record->key, line, digits);
    frame += segment->num_frames;
  }
  return chl_output_commit(&self->ctm);
}

static chl_status write_phone_row(void *context, const cli_record *record) {
  phone_lister *self = context;
  const chl_phone_segments *segments = record->work;
  self->row.size = 0;
  for (size_t i = 0; i < segments->size; i++) {
    const chl_phone_segment *segment = &segments->data[i];
    for (int32_t n = self->options->per_frame ? segment->num_frames : 1; n > 0; n--) {
      CHL_TRY(chl_vec_push(&self->row, segment->phone));
    }
    if (self->options->write_lengths) CHL_TRY(chl_vec_push(&self->row, segment->num_frames));
  }
  return chl_writer_put(self->writer, record->key, &self->row);
}

static chl_status list_phones(phone_lister *self, const char *const *args) {
  const phones_options *options = self->options;
  if (options->per_frame && options->write_lengths) {
    return chl_fail(CHL_INVALID, "--per-frame and --write-lengths exclude each other");
  }
  CHL_TRY(chl_read_file(&self->model, &chl_transition_model_codec, args[0], CLI_IO_FLAGS));
  const chl_codec *codec = options->write_lengths ? &chl_int_pairs_codec : &chl_int_vector_codec;
  CHL_TRY(options->ctm_output ? chl_output_open(&self->ctm, args[2], CLI_IO_FLAGS)
                              : chl_writer_open(&self->writer, args[2], codec, CLI_IO_FLAGS));
  const cli_job job = {.rspecifier = args[1],
                       .codec = &chl_int_vector_codec,
                       .num_threads = options->num_threads,
                       .context = self,
                       .work_size = sizeof(chl_phone_segments),
                       .clear_work = clear_segments,
                       .transform = split_alignment,
                       .emit = options->ctm_output ? write_phone_ctm : write_phone_row,
                       .skip_bad_records = true};
  cli_counts counts;
  CHL_TRY(cli_run_job(&counts, &job));
  chl_info("Split %zu alignments into phones, and skipped %zu.", counts.done, counts.failed);
  return counts.read == 0 ? CHL_OK : cli_require_done(&counts, args[1]);
}

static chl_status run_ali_to_phones(const void *options, const cli_args *args) {
  phone_lister self = {.options = options};
  const chl_status status = list_phones(&self, args->values);
  chl_transition_model_clear(&self.model);
  chl_vec_clear(&self.row);
  return chl_output_close(&self.ctm, chl_writer_close(self.writer, status));
}

const cli_command cli_align_commands[] = {
    {.name = "lattice-align-words",
     .summary = "Give each arc one word, or one silence, with exactly its frames",
     .arguments = "<word-boundary-file> <model> <lattice-rspecifier> <lattice-wspecifier>",
     .details = "Each line of the word-boundary file (lang/phones/word_boundary.int) has a phone's "
                "number and one of begin, internal, end, singleton and nonword. The exit status is "
                "1 unless most lattices align without errors.",
     .min_args = 4,
     .max_args = 4,
     .options = align_words_table,
     .options_size = sizeof(align_options),
     .replaces_kaldi = true,
     .run = run_align_words},
    {.name = "lattice-align-words-lexicon",
     .summary = "Align to words by a lexicon, for phones that do not show their place in a word",
     .arguments = "<lexicon-file> <model> <lattice-rspecifier> <lattice-wspecifier>",
     .details =
         "Each line of the lexicon (lang/phones/align_lexicon.int) has the id of a word in the "
         "input, its id in the output, and its phones; optional silence is word 0. Paths that "
         "do not match it are dropped. The exit status is 1 unless most lattices align "
         "without errors.",
     .min_args = 4,
     .max_args = 4,
     .options = align_lexicon_table,
     .options_size = sizeof(align_options),
     .replaces_kaldi = true,
     .run = run_align_lexicon},
    {.name = "lattice-align-phones",
     .summary = "Make arcs begin and end where phones do",
     .arguments = "<model> <lattice-rspecifier> <lattice-wspecifier>",
     .details = "With --replace-output-symbols=true, each arc is one phone and bears its number. "
                "The exit status is 1 unless most lattices align without errors.",
     .min_args = 3,
     .max_args = 3,
     .options = align_phones_table,
     .options_size = sizeof(align_options),
     .replaces_kaldi = true,
     .run = run_align_phones},
    {.name = "ali-to-phones",
     .summary = "Turn alignments of transition-ids into phones",
     .arguments = "<model> <alignment-rspecifier> <phones-wspecifier|ctm-wxfilename>",
     .min_args = 3,
     .max_args = 3,
     .options = phones_table,
     .options_size = sizeof(phones_options),
     .replaces_kaldi = true,
     .run = run_ali_to_phones},
    {0},
};
