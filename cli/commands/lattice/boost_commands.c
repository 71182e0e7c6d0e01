// The command that prepares lattices for boosted MMI.
#include "base/log.h"
#include "base/sort.h"
#include "commands/lattice/lattice_job.h"
#include "commands/lattice/transcript.h"
#include "frame/command.h"
#include "frame/values.h"
#include "io/basic.h"
#include "lat/boost.h"

typedef struct {
  float factor, silence_error;
  const char *silence_phones;
  int32_t num_threads;
} boost_options;

static const chl_option boost_table[] = {
    CHL_OPTION(boost_options, factor, "b", "0.05",
               "Taken from the graph cost for each wrong frame"),
    CHL_OPTION(boost_options, silence_phones, "silence-phones", "", "Their ids, as in 1:2:3"),
    CHL_OPTION_IN(boost_options, silence_error, "max-silence", "0", 0, 1,
                  "What a wrong frame of silence counts as; any other counts as 1"),
    CLI_NUM_THREADS_OPTION(boost_options),
    {0},
};

typedef struct {
  chl_transition_model model;
  chl_ints silence_phones;
  chl_boosting boosting;
  chl_lookup *alignments;
} booster;

static void clear_alignment(void *work) { chl_vec_clear((chl_ints *)work); }

static chl_status find_alignment(void *context, const cli_record *record) {
  return cli_find_transcript(record->work, ((booster *)context)->alignments, record->key,
                             "alignment");
}

static chl_status boost(void *context, const cli_record *record) {
  return chl_lattice_boost(record->input, chl_span_of(record->work),
                           &((const booster *)context)->boosting);
}

static chl_status boost_all(booster *self, const boost_options *options, const char *const *args) {
  CHL_TRY(cli_check_scale("b", options->factor, false));
  CHL_TRY(cli_parse_ids(&self->silence_phones, "silence-phones", options->silence_phones, 0));
  chl_sort_ints(self->silence_phones.data, self->silence_phones.size);
  if (self->silence_phones.size == 0) chl_warn("with no --silence-phones, silence is boosted too");
  CHL_TRY(chl_read_file(&self->model, &chl_transition_model_codec, args[0], CLI_IO_FLAGS));
  self->boosting = (chl_boosting){&self->model, chl_span_of(&self->silence_phones), options->factor,
                                  options->silence_error};
  CHL_TRY(chl_lookup_open(&self->alignments, args[2], &chl_int_vector_codec, CLI_IO_FLAGS));
  const bool boosts = options->factor != 0;  // Otherwise no alignment is needed.
  const cli_lattice_job job = {.steps = {.rspecifier = args[1],
                                         .codec = &chl_any_lattice_codec,
                                         .num_threads = options->num_threads,
                                         .context = self,
                                         .work_size = sizeof(chl_ints),
                                         .clear_work = clear_alignment,
                                         .prepare = boosts ? find_alignment : NULL,
                                         .transform = boosts ? boost : NULL},
                               .wspecifier = args[3]};
  return cli_run_and_report(&(cli_counts){0}, &job);
}

static chl_status run_boost(const void *options, const cli_args *args) {
  booster self = {0};
  const chl_status status = boost_all(&self, options, args->values);
  chl_transition_model_clear(&self.model);
  chl_vec_clear(&self.silence_phones);
  return chl_lookup_close(self.alignments, status);
}

const cli_command cli_boost_commands[] = {
    {.name = "lattice-boost-ali",
     .summary = "Lower the graph cost of frames whose phone differs from an alignment's",
     .arguments = "<model> <lattice-rspecifier> <alignment-rspecifier> <lattice-wspecifier>",
     .min_args = 4,
     .max_args = 4,
     .options = boost_table,
     .options_size = sizeof(boost_options),
     .replaces_kaldi = true,
     .run = run_boost},
    {0},
};
