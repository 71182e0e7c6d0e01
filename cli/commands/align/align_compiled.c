// align-compiled-mapped.
#include "base/log.h"
#include "commands/align/forced_commands.h"
#include "frame/records.h"
#include "fst/io.h"
#include "io/basic.h"
#include "io/matrix.h"

typedef struct {
  const cli_compiled_options *options;
  const char *graphs_name;
  chl_transition_model model;
  chl_lookup *graphs;
  chl_writer *alignments, *scores;
  double total_score;
  size_t frames, retried;
} run;

typedef struct {
  chl_fst graph;
  chl_compiled_alignment alignment;
} utterance;

static void clear_utterance(void *object) {
  utterance *work = object;
  chl_fst_clear(&work->graph);
  chl_vec_clear(&work->alignment.transition_ids);
}

static chl_status find_graph(void *context, const cli_record *record) {
  const run *self = context;
  const void *graph;
  CHL_TRY(cli_look_up(&graph, self->graphs, record->key));
  if (graph == NULL) return chl_fail(CHL_INVALID, "it has no graph in %s", self->graphs_name);
  return chl_fst_copy(&((utterance *)record->work)->graph, graph);
}

static chl_status align_utterance(void *context, const cli_record *record) {
  const run *self = context;
  utterance *work = record->work;
  const chl_matrix *matrix = record->input;
  const chl_outputs outputs = {matrix->values.data, matrix->rows, matrix->cols,
                               (size_t)matrix->cols};
  return chl_align_compiled(&work->alignment, &work->graph, &self->model, outputs,
                            &self->options->search);
}

static chl_status write_utterance(void *context, const cli_record *record) {
  run *self = context;
  const chl_compiled_alignment *alignment = &((const utterance *)record->work)->alignment;
  if (alignment->was_retried) {
    chl_warn("key %s needed the beam of %g", record->key, self->options->search.retry_beam);
  }
  self->retried += alignment->was_retried;
  self->total_score += alignment->score;
  self->frames += alignment->transition_ids.size;
  CHL_TRY(chl_writer_put(self->alignments, record->key, &alignment->transition_ids));
  return chl_writer_put(self->scores, record->key, &(float){(float)alignment->score});
}

static chl_status align_all(cli_counts *counts, run *self, const cli_args *args) {
  const chl_compiled_options *search = &self->options->search;
  if (!(search->beam > 0) || !(search->retry_beam == 0 || search->retry_beam > search->beam)) {
    return chl_fail(CHL_INVALID, "--beam (%g) must be positive, and --retry-beam (%g) 0 or wider",
                    search->beam, search->retry_beam);
  }
  CHL_TRY(chl_read_file(&self->model, &chl_transition_model_codec, args->values[0], CLI_IO_FLAGS));
  CHL_TRY(chl_lookup_open(&self->graphs, self->graphs_name, &chl_fst_codec, CLI_IO_FLAGS));
  CHL_TRY(chl_writer_open(&self->alignments, args->values[3], &chl_int_vector_codec, CLI_IO_FLAGS));
  CHL_TRY(chl_writer_open(&self->scores, args->values[4], &chl_float_codec, CLI_IO_FLAGS));
  const cli_job job = {.rspecifier = args->values[2],
                       .codec = &chl_matrix_codec,
                       .num_threads = self->options->num_threads,
                       .context = self,
                       .work_size = sizeof(utterance),
                       .clear_work = clear_utterance,
                       .prepare = find_graph,
                       .transform = align_utterance,
                       .emit = write_utterance,
                       .skip_bad_records = true};
  CHL_TRY(cli_run_job(counts, &job));
  if (counts->done > 0) return CHL_OK;
  return chl_fail(CHL_INVALID, "none of the %zu utterances in %s was aligned", counts->read,
                  job.rspecifier);
}

chl_status cli_align_compiled(const void *options, const cli_args *args) {
  run self = {.options = options, .graphs_name = args->values[1]};
  cli_counts counts = {0};
  chl_status status = align_all(&counts, &self, args);
  status = chl_writer_close(self.scores, chl_writer_close(self.alignments, status));
  status = chl_lookup_close(self.graphs, status);
  chl_transition_model_clear(&self.model);
  CHL_TRY(status);
  const double total = self.total_score / self.options->search.acoustic_scale;
  chl_info("Overall log-likelihood per frame is %g over %zu frames.", total / (double)self.frames,
           self.frames);
  chl_info("Retried %zu out of %zu utterances.", self.retried, counts.read);
  chl_info("Done %zu, errors on %zu", counts.done, counts.failed);
  return CHL_OK;
}
