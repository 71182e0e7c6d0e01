// Commands that keep the part of a lattice that is within a beam.
#include "base/log.h"
#include "commands/lattice/lattice_job.h"
#include "frame/command.h"
#include "frame/values.h"
#include "fst/connect.h"
#include "fst/map.h"
#include "fst/prune.h"
#include "fst/sort.h"
#include "lat/convert.h"
#include "lat/determinize_plan.h"
#include "lat/prepare.h"

static void warn_if_emptied(const char *rspecifier, const cli_record *record, bool was_empty) {
  if (was_empty || !chl_fst_is_empty(record->input)) return;
  chl_warn("%s: key %s: " CHL_NO_PATH_MESSAGE, rspecifier, record->key);
}

// lattice-prune.

typedef struct {
  float acoustic_scale, inverse_acoustic_scale, beam;
  int32_t num_threads;
} prune_options;

static const chl_option prune_table[] = {
    CHL_OPTION_IN(prune_options, beam, "beam", "10", 0, INFINITY,
                  "Keep paths within this cost of the best, after scaling"),
    CHL_OPTION(prune_options, acoustic_scale, "acoustic-scale", "1",
               "Weight of acoustic costs in comparing paths"),
    CHL_OPTION(prune_options, inverse_acoustic_scale, "inv-acoustic-scale", "1",
               "Its inverse, in place of --acoustic-scale"),
    CLI_NUM_THREADS_OPTION(prune_options),
    {0},
};

typedef struct {
  size_t states, arcs;
} lattice_size;

typedef struct {
  prune_options options;
  const char *rspecifier;
  lattice_size before, after;
} pruner;

static lattice_size size_of(const chl_fst *lattice) {
  return (lattice_size){(size_t)lattice->num_states, chl_fst_num_arcs(lattice)};
}

// A record's work is the lattice's size before pruning.
static chl_status prune(void *context, const cli_record *record) {
  const prune_options *options = &((const pruner *)context)->options;
  chl_fst *lattice = record->input;
  *(lattice_size *)record->work = size_of(lattice);
  // Dead ends would change which arcs conversion joins, and how states are numbered.
  if (lattice->kind == CHL_FST_LATTICE || !chl_fst_is_top_sorted(lattice)) {
    CHL_TRY(chl_fst_connect(lattice));
  }
  CHL_TRY(chl_lattice_convert(lattice, CHL_FST_COMPACT_LATTICE));
  chl_fst_scale(lattice, 1, options->acoustic_scale);
  const chl_status sorted = chl_fst_top_sort(lattice);
  if (sorted != CHL_INVALID) CHL_TRY(sorted);  // With a cycle, the states stay as they are.
  CHL_TRY(chl_fst_prune(lattice, options->beam));
  chl_fst_scale(lattice, 1, 1.0 / options->acoustic_scale);
  return CHL_OK;
}

static chl_status report_pruning(void *context, const cli_record *record) {
  pruner *self = context;
  const lattice_size before = *(const lattice_size *)record->work, after = size_of(record->input);
  warn_if_emptied(self->rspecifier, record, before.states == 0);
  chl_info("key %s: kept %zu of %zu states and %zu of %zu arcs", record->key, after.states,
           before.states, after.arcs, before.arcs);
  self->before.states += before.states;
  self->before.arcs += before.arcs;
  self->after.states += after.states;
  self->after.arcs += after.arcs;
  return CHL_OK;
}

static chl_status run_prune(const void *given, const cli_args *args) {
  pruner self = {.options = *(const prune_options *)given, .rspecifier = args->values[0]};
  prune_options *options = &self.options;
  CHL_TRY(cli_choose_acoustic_scale(&options->acoustic_scale, options->inverse_acoustic_scale));
  CHL_TRY(cli_check_scale("acoustic-scale", options->acoustic_scale, true));
  const cli_lattice_job job = {.steps = {.rspecifier = args->values[0],
                                         .codec = &chl_any_lattice_codec,
                                         .num_threads = options->num_threads,
                                         .context = &self,
                                         .work_size = sizeof(lattice_size),
                                         .transform = prune,
                                         .emit = report_pruning},
                               .policy = CLI_KEEP_EMPTY,
                               .wspecifier = args->values[1]};
  CHL_TRY(cli_run_and_report(&(cli_counts){0}, &job));
  chl_info("Kept %zu of %zu states and %zu of %zu arcs in all.", self.after.states,
           self.before.states, self.after.arcs, self.before.arcs);
  return CHL_OK;
}

// lattice-determinize-pruned and lattice-determinize-phone-pruned.

typedef struct {
  chl_determinize_options search;
  float acoustic_scale;
  bool minimize, write_compact, phone_determinize, word_determinize;
  int32_t num_threads;
} determinize_options;

static const chl_option determinize_table[] = {
    CHL_OPTIONS_OF(determinize_options, search, NULL, chl_determinize_option_table),
    CHL_OPTION(determinize_options, acoustic_scale, "acoustic-scale", "1",
               "Weight of acoustic costs in comparing paths"),
    CHL_OPTION(determinize_options, minimize, "minimize", "false",
               "Also move weights towards the start and merge equivalent states"),
    CHL_OPTION(determinize_options, write_compact, "write-compact", "true",
               "If false, write state-level lattices, with each frame's acoustic cost if the "
               "input has that"),
    CLI_NUM_THREADS_OPTION(determinize_options),
    {0},
};

static const chl_option determinize_phone_table[] = {
    {.type = CHL_OPTION_GROUP, .group = determinize_table},
    CHL_OPTION(determinize_options, word_determinize, "word-determinize", "true",
               "Keep one path for each sequence of words"),
    CHL_OPTION(
        determinize_options, phone_determinize, "phone-determinize", "true",
        "With --word-determinize=false, keep one path for each sequence of words and phones"),
    {0},
};

typedef struct {
  chl_determinize_plan plan;
  const char *rspecifier;
  size_t num_short;  // Lattices that did not reach the beam, or came out empty.
} determinizer;

typedef struct {
  double reached_beam;
  bool was_empty;
} determinize_work;

static chl_status determinize(void *context, const cli_record *record) {
  const determinizer *self = context;
  determinize_work *work = record->work;
  work->was_empty = chl_fst_is_empty(record->input);
  return chl_lattice_determinize_by_plan(record->input, &work->reached_beam, &self->plan);
}

static chl_status report_beam(void *context, const cli_record *record) {
  determinizer *self = context;
  const determinize_work *work = record->work;
  const double beam = self->plan.search.beam;
  warn_if_emptied(self->rspecifier, record, work->was_empty);
  if (work->reached_beam < beam) {
    chl_warn("%s: key %s: a limit on size was reached, so the effective beam was %g, not %g",
             self->rspecifier, record->key, work->reached_beam, beam);
  }
  self->num_short += work->reached_beam < beam || chl_fst_is_empty(record->input);
  return CHL_OK;
}

// `args` are the input and the output.
static chl_status determinize_all(const determinize_options *options, chl_distinction distinction,
                                  const chl_transition_model *model, const char *const *args) {
  CHL_TRY(cli_check_scale("acoustic-scale", options->acoustic_scale, true));
  determinizer self = {.plan = {.search = options->search,
                                .acoustic_scale = options->acoustic_scale,
                                .distinction = distinction,
                                .model = model,
                                .minimize = options->minimize,
                                .state_level = !options->write_compact},
                       .rspecifier = args[0]};
  const cli_lattice_job job = {.steps = {.rspecifier = args[0],
                                         .codec = &chl_any_lattice_codec,
                                         .num_threads = options->num_threads,
                                         .context = &self,
                                         .work_size = sizeof(determinize_work),
                                         .transform = determinize,
                                         .emit = report_beam},
                               .policy = CLI_KEEP_EMPTY,
                               .wspecifier = args[1],
                               .output_codec = &chl_any_lattice_codec};
  cli_counts counts;
  CHL_TRY(cli_run_lattice_job(&counts, &job));
  chl_info("Determinised %zu lattices; %zu came out empty or with a narrower beam.", counts.done,
           self.num_short);
  return cli_require_done(&counts, args[0]);
}

static chl_status run_determinize(const void *options, const cli_args *args) {
  return determinize_all(options, CHL_DISTINCT_WORDS, NULL, args->values);
}

static chl_status run_determinize_phone(const void *given, const cli_args *args) {
  const determinize_options *options = given;
  const chl_distinction distinction =
      chl_distinction_of(options->phone_determinize, options->word_determinize);
  if (distinction == CHL_DISTINCT_PATHS) {
    chl_warn("--phone-determinize and --word-determinize are false, so lattices are only copied");
  }
  chl_transition_model model = {0};
  chl_status status =
      chl_read_file(&model, &chl_transition_model_codec, args->values[0], CLI_IO_FLAGS);
  if (status == CHL_OK) status = determinize_all(options, distinction, &model, args->values + 1);
  chl_transition_model_clear(&model);
  return status;
}

const cli_command cli_prune_commands[] = {
    {.name = "lattice-prune",
     .summary = "Remove what lies on no path within a beam of the best",
     .arguments = "<lattice-rspecifier> <lattice-wspecifier>",
     .min_args = 2,
     .max_args = 2,
     .options = prune_table,
     .options_size = sizeof(prune_options),
     .replaces_kaldi = true,
     .run = run_prune},
    {.name = "lattice-determinize-pruned",
     .summary = "Keep only the best path of each word sequence within a beam",
     .arguments = "<lattice-rspecifier> <lattice-wspecifier>",
     .details = "If a limit on size is reached, the beam is narrowed and a warning gives the beam "
                "that was reached. The best path is always kept.",
     .min_args = 2,
     .max_args = 2,
     .options = determinize_table,
     .options_size = sizeof(determinize_options),
     .replaces_kaldi = true,
     .run = run_determinize},
    {.name = "lattice-determinize-phone-pruned",
     .summary = "Keep only the best path of each sequence of words, or of words and phones",
     .arguments = "<model> <lattice-rspecifier> <lattice-wspecifier>",
     .details = "With --word-determinize=true this is lattice-determinize-pruned: Kaldi's first "
                "pass over phones does not change the paths within the beam, and is left out.",
     .min_args = 3,
     .max_args = 3,
     .options = determinize_phone_table,
     .options_size = sizeof(determinize_options),
     .replaces_kaldi = true,
     .run = run_determinize_phone},
    {0},
};
