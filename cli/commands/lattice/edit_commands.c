// Commands that copy lattices, with changes to their weights or their form.
#include "base/intern.h"
#include "base/log.h"
#include "commands/lattice/lattice_job.h"
#include "frame/command.h"
#include "frame/values.h"
#include "fst/connect.h"
#include "fst/epsilon.h"
#include "fst/map.h"
#include "io/lines.h"
#include "lat/prepare.h"
#include "lat/push.h"

typedef struct {
  bool write_compact, ignore_missing, remove_epsilons;
  const char *include, *exclude;
  float acoustic_scale, inverse_acoustic_scale, lm_scale, acoustic_to_lm, lm_to_acoustic;
  float word_penalty;
  int32_t num_threads;
} edit_options;

#define WRITE_COMPACT_OPTION                                       \
  CHL_OPTION(edit_options, write_compact, "write-compact", "true", \
             "Write compact lattices, not state-level ones")

static const chl_option copy_table[] = {
    WRITE_COMPACT_OPTION,
    CHL_OPTION(edit_options, include, "include", "",
               "Copy only the keys that begin the lines of this file"),
    CHL_OPTION(edit_options, exclude, "exclude", "",
               "Leave out the keys that begin the lines of this file"),
    CHL_OPTION(edit_options, ignore_missing, "ignore-missing", "false",
               "Succeed even if nothing is copied"),
    CLI_NUM_THREADS_OPTION(edit_options),
    {0},
};

static const chl_option scale_table[] = {
    WRITE_COMPACT_OPTION,
    CHL_OPTION(edit_options, acoustic_scale, "acoustic-scale", "1", "Factor for acoustic costs"),
    CHL_OPTION(edit_options, inverse_acoustic_scale, "inv-acoustic-scale", "1",
               "Divisor for acoustic costs, in place of --acoustic-scale"),
    CHL_OPTION(edit_options, lm_scale, "lm-scale", "1", "Factor for graph costs"),
    CHL_OPTION(edit_options, acoustic_to_lm, "acoustic2lm-scale", "0",
               "Part of the old acoustic cost to add to the graph cost"),
    CHL_OPTION(edit_options, lm_to_acoustic, "lm2acoustic-scale", "0",
               "Part of the old graph cost to add to the acoustic cost"),
    CLI_NUM_THREADS_OPTION(edit_options),
    {0},
};

static const chl_option penalty_table[] = {
    CHL_OPTION(edit_options, word_penalty, "word-ins-penalty", "0", "Cost to add for each word"),
    CLI_NUM_THREADS_OPTION(edit_options),
    {0},
};

static const chl_option to_fst_table[] = {
    CHL_OPTION(edit_options, acoustic_scale, "acoustic-scale", "0", "Factor for acoustic costs"),
    CHL_OPTION(edit_options, lm_scale, "lm-scale", "0", "Factor for graph costs"),
    CHL_OPTION(edit_options, remove_epsilons, "rm-eps", "true", "Remove arcs that have no word"),
    CLI_NUM_THREADS_OPTION(edit_options),
    {0},
};

// A job that reads and writes one kind of lattice, and passes on whatever it can read.
static cli_lattice_job editing_job(const cli_args *args, int num_threads, bool compact,
                                   cli_step *edit, void *context) {
  const chl_codec *codec = compact ? &chl_compact_lattice_codec : &chl_lattice_codec;
  return (cli_lattice_job){.steps = {.rspecifier = args->values[0],
                                     .codec = codec,
                                     .num_threads = num_threads,
                                     .context = context,
                                     .transform = edit},
                           .policy = CLI_KEEP_UNUSABLE,
                           .wspecifier = args->values[1],
                           .output_codec = codec};
}

typedef struct {
  chl_intern keys;
  bool wanted;  // Whether `keys` are those to copy.
} key_filter;

static chl_status add_key(void *context, const chl_lines *lines) {
  const char *key = lines->fields.data[0];
  int32_t id;
  return chl_intern_add(&id, context, key, strlen(key));
}

static chl_status filter_key(void *context, const cli_record *record) {
  const key_filter *filter = context;
  const bool listed = chl_intern_find(&filter->keys, record->key, strlen(record->key)) >= 0;
  return listed == filter->wanted ? CHL_OK : CHL_END;
}

static chl_status copy_lattices(key_filter *filter, const edit_options *options,
                                const cli_args *args) {
  filter->wanted = *options->include != '\0';
  if (filter->wanted && *options->exclude != '\0') {
    return chl_fail(CHL_INVALID, "--include and --exclude cannot both be given");
  }
  const char *list = filter->wanted ? options->include : options->exclude;
  if (*list != '\0') CHL_TRY(chl_read_lines(list, CLI_IO_FLAGS, add_key, &filter->keys));
  cli_lattice_job job =
      editing_job(args, options->num_threads, options->write_compact, NULL, filter);
  job.steps.codec = &chl_any_lattice_codec;  // Only what is written gets converted.
  job.steps.prepare = filter_key;
  cli_counts counts;
  CHL_TRY(cli_run_lattice_job(&counts, &job));
  chl_info("Copied %zu of %zu lattices.", counts.done, counts.read);
  if (options->ignore_missing) return CHL_OK;
  if (counts.done > 0 || counts.read == 0) return cli_require_done(&counts, args->values[0]);
  return chl_fail(CHL_INVALID, "%s: %s key is in %s, so nothing was copied", args->values[0],
                  filter->wanted ? "no" : "every", list);
}

static chl_status run_copy(const void *options, const cli_args *args) {
  key_filter filter = {0};
  const chl_status status = copy_lattices(&filter, options, args);
  chl_intern_clear(&filter.keys);
  return status;
}

static chl_status scale(void *context, const cli_record *record) {
  chl_fst_mix_costs(record->input, *(const chl_cost_mix *)context);
  return CHL_OK;
}

static chl_status check_scales(const edit_options *options) {
  CHL_TRY(cli_check_scale("acoustic-scale", options->acoustic_scale, false));
  CHL_TRY(cli_check_scale("lm-scale", options->lm_scale, false));
  CHL_TRY(cli_check_scale("acoustic2lm-scale", options->acoustic_to_lm, false));
  return cli_check_scale("lm2acoustic-scale", options->lm_to_acoustic, false);
}

static chl_status run_scale(const void *given, const cli_args *args) {
  edit_options options = *(const edit_options *)given;
  CHL_TRY(cli_choose_acoustic_scale(&options.acoustic_scale, options.inverse_acoustic_scale));
  CHL_TRY(check_scales(&options));
  chl_cost_mix mix = {options.lm_scale, options.acoustic_to_lm, options.lm_to_acoustic,
                      options.acoustic_scale};
  const cli_lattice_job job =
      editing_job(args, options.num_threads, options.write_compact, scale, &mix);
  return cli_run_and_report(&(cli_counts){0}, &job);
}

static chl_status add_penalty(void *context, const cli_record *record) {
  chl_fst_add_word_penalty(record->input, *(const float *)context);
  return CHL_OK;
}

static chl_status run_add_penalty(const void *given, const cli_args *args) {
  edit_options options = *(const edit_options *)given;
  CHL_TRY(cli_check_scale("word-ins-penalty", options.word_penalty, false));
  const cli_lattice_job job =
      editing_job(args, options.num_threads, true, add_penalty, &options.word_penalty);
  return cli_run_and_report(&(cli_counts){0}, &job);
}

static chl_status remove_alignments(void *context, const cli_record *record) {
  (void)context;
  chl_fst_remove_strings(record->input);
  return CHL_OK;
}

static chl_status run_rmali(const void *options, const cli_args *args) {
  const int num_threads = ((const cli_thread_options *)options)->num_threads;
  const cli_lattice_job job = editing_job(args, num_threads, true, remove_alignments, NULL);
  return cli_run_and_report(&(cli_counts){0}, &job);
}

typedef struct {
  chl_pushed_parts parts;
  int32_t num_threads;
} push_options;

static const chl_option push_table[] = {
    CHL_OPTION(push_options, parts.frames, "push-strings", "true", "Move the transition-ids"),
    CHL_OPTION(push_options, parts.costs, "push-weights", "true", "Move the costs"),
    CLI_NUM_THREADS_OPTION(push_options),
    {0},
};

static chl_status push(void *context, const cli_record *record) {
  CHL_TRY(chl_lattice_prepare_compact(record->input));
  return chl_lattice_push(record->input, *(const chl_pushed_parts *)context);
}

static chl_status run_push(const void *given, const cli_args *args) {
  push_options options = *(const push_options *)given;
  cli_lattice_job job = editing_job(args, options.num_threads, true, push, &options.parts);
  job.steps.codec = &chl_any_lattice_codec;
  job.policy = CLI_SKIP_UNUSABLE;
  return cli_run_and_report(&(cli_counts){0}, &job);
}

static chl_status make_word_graph(void *context, const cli_record *record) {
  const edit_options *options = context;
  chl_fst *graph = record->input;
  chl_fst_scale(graph, options->lm_scale, options->acoustic_scale);
  chl_fst_make_tropical(graph);
  chl_fst_project(graph, CHL_OUTPUT_LABELS);
  if (!options->remove_epsilons) return CHL_OK;
  if (!chl_fst_has_output_epsilons(graph)) return chl_fst_connect(graph);
  bool removed_all;
  CHL_TRY(chl_fst_remove_cheap_epsilons(graph, &removed_all));
  if (!removed_all) {
    chl_warn("key %s: some epsilons stay, since removing them would multiply the arcs",
             record->key);
  }
  return CHL_OK;
}

static chl_status run_to_fst(const void *given, const cli_args *args) {
  edit_options options = *(const edit_options *)given;
  CHL_TRY(check_scales(&options));
  cli_lattice_job job = editing_job(args, options.num_threads, true, make_word_graph, &options);
  job.policy = CLI_KEEP_EMPTY;
  job.output_codec = &chl_fst_codec;
  return cli_run_and_report(&(cli_counts){0}, &job);
}

const cli_command cli_edit_commands[] = {
    {.name = "lattice-copy",
     .summary = "Copy lattices, or some of them, between text, binary and the two kinds",
     .arguments = "<lattice-rspecifier> <lattice-wspecifier>",
     .min_args = 2,
     .max_args = 2,
     .options = copy_table,
     .options_size = sizeof(edit_options),
     .replaces_kaldi = true,
     .run = run_copy},
    {.name = "lattice-scale",
     .summary = "Scale or mix graph and acoustic costs",
     .arguments = "<lattice-rspecifier> <lattice-wspecifier>",
     .min_args = 2,
     .max_args = 2,
     .options = scale_table,
     .options_size = sizeof(edit_options),
     .replaces_kaldi = true,
     .run = run_scale},
    {.name = "lattice-add-penalty",
     .summary = "Add to the graph cost of every word",
     .arguments = "<lattice-rspecifier> <lattice-wspecifier>",
     .min_args = 2,
     .max_args = 2,
     .options = penalty_table,
     .options_size = sizeof(edit_options),
     .replaces_kaldi = true,
     .run = run_add_penalty},
    {.name = "lattice-rmali",
     .summary = "Remove the transition-ids from lattices",
     .arguments = "<lattice-rspecifier> <lattice-wspecifier>",
     .min_args = 2,
     .max_args = 2,
     .options = cli_thread_option_table,
     .options_size = sizeof(cli_thread_options),
     .replaces_kaldi = true,
     .run = run_rmali},
    {.name = "lattice-push",
     .summary = "Move transition-ids and costs as near to the start as they can go",
     .arguments = "<lattice-rspecifier> <lattice-wspecifier>",
     .min_args = 2,
     .max_args = 2,
     .options = push_table,
     .options_size = sizeof(push_options),
     .replaces_kaldi = true,
     .run = run_push},
    {.name = "lattice-to-fst",
     .summary = "Turn lattices into acceptors of words",
     .arguments = "<lattice-rspecifier> <fst-wspecifier>",
     .details = "Each weight is the sum of the two scaled costs, and so zero by default. "
                "Epsilons stay, with a warning, where removing them would multiply the arcs.",
     .min_args = 2,
     .max_args = 2,
     .options = to_fst_table,
     .options_size = sizeof(edit_options),
     .replaces_kaldi = true,
     .run = run_to_fst},
    {0},
};
