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
#include "lat/determinize.h"
#include "lat/frame_costs.h"
#include "lat/minimize.h"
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
  chl_info("For utterance %s, pruned #states from %zu to %zu and #arcs from %zu to %zu",
           record->key, before.states, after.states, before.arcs, after.arcs);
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
  cli_counts counts;
  CHL_TRY(cli_run_lattice_job(&counts, &job));
  const double n = fmax((double)counts.done, 1);
  chl_info(
      "Overall, pruned from on average %g to %g states, and from %g to %g arcs, over %zu "
      "utterances.",
      (double)self.before.states / n, (double)self.after.states / n, (double)self.before.arcs / n,
      (double)self.after.arcs / n, counts.done);
  chl_info("Done %zu lattices.", counts.done);
  return cli_require_done(&counts, args->values[0]);
}

// lattice-determinize-pruned.

typedef struct {
  chl_determinize_options search;
  float acoustic_scale;
  bool minimize, write_compact;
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

typedef struct {
  const determinize_options *options;
  const char *rspecifier;
  size_t num_short;  // Lattices that did not reach the beam, or came out empty.
} determinizer;

typedef struct {
  chl_frame_costs frame_costs;
  double reached_beam;
  bool was_empty;
} determinize_work;

static void clear_determinize_work(void *work) {
  chl_frame_costs_clear(&((determinize_work *)work)->frame_costs);
}

static chl_status determinize(void *context, const cli_record *record) {
  const determinize_options *options = ((const determinizer *)context)->options;
  determinize_work *work = record->work;
  chl_fst *lattice = record->input;
  work->was_empty = chl_fst_is_empty(lattice);
  const chl_status collected =
      options->write_compact ? CHL_INVALID : chl_frame_costs_collect(&work->frame_costs, lattice);
  if (collected != CHL_INVALID) CHL_TRY(collected);

  chl_fst_scale(lattice, 1, options->acoustic_scale);
  CHL_TRY(chl_lattice_determinize(lattice, &work->reached_beam, &options->search));
  if (options->minimize) CHL_TRY(chl_lattice_minimize(lattice, options->search.delta));
  chl_fst_scale(lattice, 1, 1.0 / options->acoustic_scale);
  if (options->write_compact) return CHL_OK;
  CHL_TRY(chl_lattice_convert(lattice, CHL_FST_LATTICE));
  return collected == CHL_OK ? chl_frame_costs_apply(lattice, &work->frame_costs)
                             : chl_fst_top_sort(lattice);
}

static chl_status report_beam(void *context, const cli_record *record) {
  determinizer *self = context;
  const determinize_work *work = record->work;
  const double beam = self->options->search.beam;
  warn_if_emptied(self->rspecifier, record, work->was_empty);
  if (work->reached_beam < beam) {
    chl_warn("%s: key %s: a limit on size was reached, so the effective beam was %g, not %g",
             self->rspecifier, record->key, work->reached_beam, beam);
  }
  self->num_short += work->reached_beam < beam || chl_fst_is_empty(record->input);
  return CHL_OK;
}

static chl_status run_determinize(const void *given, const cli_args *args) {
  const determinize_options *options = given;
  determinizer self = {.options = options, .rspecifier = args->values[0]};
  CHL_TRY(cli_check_scale("acoustic-scale", options->acoustic_scale, true));
  const cli_lattice_job job = {.steps = {.rspecifier = args->values[0],
                                         .codec = &chl_any_lattice_codec,
                                         .num_threads = options->num_threads,
                                         .context = &self,
                                         .work_size = sizeof(determinize_work),
                                         .clear_work = clear_determinize_work,
                                         .transform = determinize,
                                         .emit = report_beam},
                               .policy = CLI_KEEP_EMPTY,
                               .wspecifier = args->values[1],
                               .output_codec = &chl_any_lattice_codec};
  cli_counts counts;
  CHL_TRY(cli_run_lattice_job(&counts, &job));
  chl_info(
      "Done %zu lattices, determinization finished earlier than specified by the beam (or "
      "output was empty) on %zu of these.",
      counts.done, self.num_short);
  return cli_require_done(&counts, args->values[0]);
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
    {0},
};
