// chain-objective: gathers examples and their outputs into minibatches, and reports on each
// example.
#include "base/log.h"
#include "base/tensor.h"
#include "commands/loss/loss_commands.h"
#include "egs/example.h"
#include "frame/records.h"
#include "io/matrix.h"

// An example that waits in the minibatch.
typedef struct {
  size_t key;     // Its place in `keys`.
  size_t values;  // That of its outputs in `values`.
  int32_t first_sequence, num_sequences, frames;
} member;

typedef struct {
  const cli_objective_options *options;
  cli_den_graph graph;
  const char *outputs_name;
  chl_lookup *outputs;
  chl_writer *derivatives, *xent_derivatives;
  chl_output lines;
  chl_runner runner;

  chl_batch *batch;
  CHL_VEC(member) members;
  chl_chars keys;
  chl_floats values;
  chl_matrix matrix;

  chl_sequence_result total;
  size_t num_examples, num_missing, num_failed;
} scorer;

static const char *failure_reason(int32_t status) {
  return status == CHL_SEQUENCE_NOT_FINITE ? "an output is NaN or infinite"
                                           : "its graph has no path of that length";
}

// Copies between an example's rows, in Kaldi's order, and the minibatch.
static void copy_rows(const chl_tensor *tensor, const member *m, float *rows, size_t num_pdfs,
                      bool into_tensor) {
  for (int32_t t = 0; t < m->frames; t++) {
    for (int32_t n = 0; n < m->num_sequences; n++, rows += num_pdfs) {
      float *row = chl_tensor_row(tensor, m->first_sequence + n, t);
      memcpy(into_tensor ? row : rows, into_tensor ? rows : row, num_pdfs * sizeof *rows);
    }
  }
}

static chl_status write_rows(scorer *self, chl_writer *writer, const chl_tensor *tensor,
                             const member *m) {
  if (writer == NULL) return CHL_OK;
  CHL_TRY(chl_matrix_resize(&self->matrix, m->frames * m->num_sequences, self->runner.num_pdfs));
  copy_rows(tensor, m, self->matrix.values.data, (size_t)self->runner.num_pdfs, false);
  return chl_writer_put(writer, self->keys.data + m->key, &self->matrix);
}

static void add_result(chl_sequence_result *sum, const chl_sequence_result *result) {
  sum->objective += result->objective;
  sum->l2_term += result->l2_term;
  sum->weight += result->weight;
}

static chl_status report(scorer *self, const member *m) {
  const char *key = self->keys.data + m->key;
  chl_sequence_result sum = {0};
  for (int32_t n = 0; n < m->num_sequences; n++) {
    const chl_sequence_result *result = &self->runner.results[m->first_sequence + n];
    add_result(&sum, result);
    if (result->status == CHL_SEQUENCE_OK) continue;
    self->num_failed++;
    chl_warn("key %s: sequence %d, of %d frames, gets -10 a frame and no derivative: %s", key, n,
             m->frames, failure_reason(result->status));
  }
  add_result(&self->total, &sum);
  self->num_examples++;
  chl_output_printf(&self->lines, "%s %.9g %.9g %.9g\n", key, sum.objective, sum.l2_term,
                    sum.weight);
  CHL_TRY(chl_output_commit(&self->lines));
  CHL_TRY(write_rows(self, self->derivatives, &self->runner.derivative, m));
  return write_rows(self, self->xent_derivatives, &self->runner.xent_derivative, m);
}

static chl_status run_minibatch(scorer *self) {
  const size_t count = self->members.size;
  if (count == 0) return CHL_OK;
  self->members.size = self->keys.size = self->values.size = 0;
  const cli_objective_options *options = self->options;
  const chl_loss_options loss_options =
      cli_make_loss_options(&options->loss, options->leaky, options->out_of_range);
  const chl_runner_layout layout = {.derivative = self->derivatives != NULL,
                                    .xent_derivative = self->xent_derivatives != NULL};
  CHL_TRY(chl_runner_prepare(&self->runner, &loss_options, self->batch, &layout));
  chl_batch_reset(self->batch);
  for (const member *m = self->members.data; m != self->members.data + count; m++) {
    copy_rows(&self->runner.outputs, m, self->values.data + m->values,
              (size_t)self->runner.num_pdfs, true);
  }
  CHL_TRY(chl_runner_run(&self->runner));
  for (size_t i = 0; i < count; i++) CHL_TRY(report(self, &self->members.data[i]));
  return CHL_OK;
}

static chl_status check_shape(const scorer *self, const chl_matrix *matrix,
                              const chl_supervision *supervision) {
  const int64_t rows = (int64_t)supervision->num_sequences * supervision->frames_per_sequence;
  if (matrix->rows == rows && matrix->cols == supervision->label_dim) return CHL_OK;
  return chl_fail(CHL_INVALID, "its output in %s is %d x %d, but its supervision needs %lld x %d",
                  self->outputs_name, matrix->rows, matrix->cols, (long long)rows,
                  supervision->label_dim);
}

static chl_status add_member(scorer *self, const char *key, const chl_example_output *output,
                             const chl_matrix *matrix) {
  const chl_supervision *supervision = &output->chain;
  const member *last = self->members.size > 0 ? &self->members.data[self->members.size - 1] : NULL;
  const member m = {self->keys.size, self->values.size,
                    last != NULL ? last->first_sequence + last->num_sequences : 0,
                    supervision->num_sequences, supervision->frames_per_sequence};
  CHL_TRY(chl_vec_append(&self->keys, key, strlen(key) + 1));
  CHL_TRY(chl_vec_append(&self->values, matrix->values.data, matrix->values.size));
  CHL_TRY(chl_vec_reserve(&self->members, self->members.size + 1));
  const bool weighted = self->options->apply_deriv_weights && output->deriv_weights.size > 0;
  CHL_TRY(chl_batch_add_supervision(self->batch, supervision,
                                    weighted ? output->deriv_weights.data : NULL));
  self->members.data[self->members.size++] = m;
  const bool full = (int64_t)m.first_sequence + m.num_sequences >= self->options->minibatch_size;
  return full ? run_minibatch(self) : CHL_OK;
}

static chl_status take_example(void *context, const cli_record *record) {
  scorer *self = context;
  const chl_example *example = record->input;
  const char *name = self->options->output_name;
  const chl_example_output *output =
      *name != '\0' ? chl_example_find_output(example, name) : &example->outputs.data[0];
  if (output == NULL) return chl_fail(CHL_INVALID, "it has no output named %s", name);
  const void *matrix;
  CHL_TRY(chl_lookup_find(&matrix, self->outputs, record->key));
  if (matrix == NULL) {
    chl_log(1, "key %s has no output in %s", record->key, self->outputs_name);
    self->num_missing++;
    return CHL_OK;
  }
  CHL_TRY(check_shape(self, matrix, &output->chain));
  if (self->batch == NULL) {
    CHL_TRY(cli_open_runner(&self->runner, &self->graph, output->chain.label_dim));
    CHL_TRY(chl_batch_new(&self->batch, output->chain.label_dim));
  }
  return add_member(self, record->key, output, matrix);
}

static chl_status score_all(scorer *self, const cli_args *args) {
  CHL_TRY(cli_read_den_graph(&self->graph, &self->options->loss, args->values[0]));
  CHL_TRY(chl_lookup_open(&self->outputs, self->outputs_name, &chl_matrix_codec, CLI_IO_FLAGS));
  CHL_TRY(chl_writer_open(&self->derivatives, args->values[3], &chl_matrix_codec, CLI_IO_FLAGS));
  CHL_TRY(
      chl_writer_open(&self->xent_derivatives, args->values[4], &chl_matrix_codec, CLI_IO_FLAGS));
  CHL_TRY(chl_output_open(&self->lines, "-", 0));
  const cli_job job = {.rspecifier = args->values[1],
                       .codec = &chl_chain_example_codec,
                       .context = self,
                       .emit = take_example};
  cli_counts counts;
  chl_failure failure = {0};
  chl_failure_keep(&failure, cli_run_job(&counts, &job));
  // The examples before a bad one still get their results.
  chl_failure_keep(&failure, run_minibatch(self));
  CHL_TRY(chl_failure_raise(&failure));
  if (self->num_examples > 0) return CHL_OK;
  return chl_fail(CHL_INVALID, "none of the %zu examples in %s has an output in %s", counts.read,
                  job.rspecifier, self->outputs_name);
}

static void summarise(const scorer *self) {
  const chl_sequence_result *total = &self->total;
  chl_info("Scored %zu examples on %s; %zu had no output, and %zu sequences failed.",
           self->num_examples, cli_device_name(&self->runner), self->num_missing, self->num_failed);
  if (total->weight == 0) return;
  const double objective = total->objective / total->weight, l2 = total->l2_term / total->weight;
  if (total->l2_term == 0) {
    chl_info("Overall log-probability is %g per frame, over %g frames.", objective, total->weight);
  } else {
    chl_info("Overall log-probability is %g + %g = %g per frame, over %g frames.", objective, l2,
             objective + l2, total->weight);
  }
}

chl_status cli_run_objective(const void *options, const cli_args *args) {
  scorer self = {.options = options, .outputs_name = args->values[2]};
  chl_status status = score_all(&self, args);
  status = chl_writer_close(self.derivatives, status);
  status = chl_writer_close(self.xent_derivatives, status);
  status = chl_lookup_close(self.outputs, status);
  status = chl_output_close(&self.lines, status);
  if (status == CHL_OK) summarise(&self);
  chl_fst_clear(&self.graph.fst);
  chl_runner_close(&self.runner);
  chl_batch_free(self.batch);
  chl_vec_clear(&self.members);
  chl_vec_clear(&self.keys);
  chl_vec_clear(&self.values);
  chl_matrix_clear(&self.matrix);
  return status;
}
