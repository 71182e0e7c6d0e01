// discriminative-objective: scores examples against stored network outputs.
#include "base/log.h"
#include "base/macros.h"
#include "disc/criterion.h"
#include "disc/loss.h"
#include "egs/example.h"
#include "frame/command.h"
#include "frame/records.h"
#include "frame/values.h"
#include "hmm/transition_model.h"

typedef struct {
  const char *criterion, *silence_phones, *log_priors, *output_name;
  float acoustic_scale, boost;
  bool drop_frames, one_silence_class, apply_deriv_weights;
  int32_t num_threads;
} objective_options;

static const char *const criterion_names[] = {
    [CHL_CRITERION_MMI] = "mmi", [CHL_CRITERION_SMBR] = "smbr", [CHL_CRITERION_MPFE] = "mpfe"};
static const char *const criterion_titles[] = {
    [CHL_CRITERION_MMI] = "MMI", [CHL_CRITERION_SMBR] = "SMBR", [CHL_CRITERION_MPFE] = "MPFE"};

typedef struct {
  const objective_options *options;
  const char *outputs_name;
  chl_transition_model model;
  chl_ints silence_phones;
  chl_floats log_priors;
  chl_disc_config config;
  chl_lookup *outputs;
  chl_writer *derivatives;
  chl_output lines;
  chl_disc_result total;
  size_t num_failed;
} scorer;

typedef struct {
  const chl_example_output *output;
  chl_matrix matrix;  // The network's output, and then its derivative.
  chl_disc_loss *loss;
  chl_floats scores, gradient;
  CHL_VEC(chl_disc_result) results;
} example_work;

static void clear_work(void *object) {
  example_work *work = object;
  chl_matrix_clear(&work->matrix);
  chl_disc_loss_free(work->loss);
  chl_vec_clear(&work->scores);
  chl_vec_clear(&work->gradient);
  chl_vec_clear(&work->results);
}

static chl_status find_output(void *context, const cli_record *record) {
  const scorer *self = context;
  example_work *work = record->work;
  const chl_example *example = record->input;
  const char *name = self->options->output_name;
  work->output = *name != '\0' ? chl_example_find_output(example, name) : example->outputs.data;
  if (work->output == NULL) return chl_fail(CHL_INVALID, "it has no output named %s", name);
  const void *found;
  CHL_TRY(chl_lookup_find(&found, self->outputs, record->key));
  const chl_matrix *matrix = found;
  if (matrix == NULL) {
    chl_log(1, "key %s has no output in %s", record->key, self->outputs_name);
    return CHL_END;
  }
  const size_t rows = work->output->disc.alignment.size;
  if ((size_t)matrix->rows != rows || matrix->cols != self->model.num_pdfs) {
    return chl_fail(CHL_INVALID,
                    "its output in %s is %d x %d, but it has %zu frames and the model%s %d pdfs",
                    self->outputs_name, matrix->rows, matrix->cols, rows, self->model.origin.text,
                    self->model.num_pdfs);
  }
  return chl_matrix_extract(&work->matrix, matrix, (chl_block){0, matrix->rows, 0, matrix->cols});
}

// Kaldi puts the sequences of one frame together.
static int32_t row_of(const example_work *work, chl_score_index index) {
  return index.frame * work->output->disc.num_sequences + index.sequence;
}

static void spread_gradient(example_work *work, const chl_score_index *used, bool apply_weights) {
  const chl_floats *weights = &work->output->deriv_weights;
  memset(work->matrix.values.data, 0, work->matrix.values.size * sizeof(float));
  for (size_t i = 0; i < work->gradient.size; i++) {
    const int32_t row = row_of(work, used[i]);
    const float weight = apply_weights && weights->size > 0 ? weights->data[row] : 1;
    chl_matrix_row(&work->matrix, row)[used[i].pdf] = weight * work->gradient.data[i];
  }
}

static chl_status score_example(void *context, const cli_record *record) {
  const scorer *self = context;
  example_work *work = record->work;
  if (work->loss == NULL) {
    CHL_TRY(chl_disc_loss_new(&work->loss, &self->model, &self->config));
    chl_disc_loss_use_kaldi_derivative(work->loss);
  }
  const chl_score_index *used;
  size_t count;
  CHL_TRY(chl_disc_loss_prepare(&used, &count, work->loss, &work->output->disc));
  CHL_TRY(chl_vec_resize(&work->scores, count));
  CHL_TRY(chl_vec_resize(&work->gradient, count));
  CHL_TRY(chl_vec_resize(&work->results, (size_t)work->output->disc.num_sequences));
  for (size_t i = 0; i < count; i++) {
    work->scores.data[i] = chl_matrix_row(&work->matrix, row_of(work, used[i]))[used[i].pdf];
  }
  CHL_TRY(chl_disc_loss_compute(work->results.data, work->gradient.data, work->loss,
                                work->scores.data));
  if (self->derivatives != NULL) spread_gradient(work, used, self->options->apply_deriv_weights);
  return CHL_OK;
}

static void add_result(chl_disc_result *sum, const chl_disc_result *result) {
  sum->objective += result->objective;
  sum->numerator += result->numerator;
  sum->weight += result->weight;
}

static chl_status report(void *context, const cli_record *record) {
  scorer *self = context;
  const example_work *work = record->work;
  chl_disc_result sum = {0};
  for (size_t n = 0; n < work->results.size; n++) {
    const chl_disc_result *result = &work->results.data[n];
    add_result(&sum, result);
    if (result->status == CHL_SEQUENCE_OK) continue;
    self->num_failed++;
    chl_warn("key %s: sequence %zu gets -10 a frame and no derivative: %s", record->key, n,
             result->status == CHL_SEQUENCE_NOT_FINITE
                 ? "an output is NaN or infinite"
                 : "its paths' costs, with the outputs, are infinite or too large");
  }
  add_result(&self->total, &sum);
  chl_output_printf(&self->lines, "%s %.9g %.9g\n", record->key, sum.objective, sum.weight);
  CHL_TRY(chl_output_commit(&self->lines));
  return chl_writer_put(self->derivatives, record->key, &work->matrix);
}

static chl_status configure(scorer *self, const char *model_name) {
  const objective_options *options = self->options;
  int32_t criterion;
  CHL_TRY(cli_find_choice(&criterion, "criterion", options->criterion, criterion_names,
                          CHL_COUNT(criterion_names)));
  CHL_TRY(cli_parse_ids(&self->silence_phones, "silence-phones", options->silence_phones, 1));
  CHL_TRY(chl_read_file(&self->model, &chl_transition_model_codec, model_name, CLI_IO_FLAGS));
  if (*options->log_priors != '\0') {
    CHL_TRY(chl_read_file(&self->log_priors, &chl_vector_codec, options->log_priors, CLI_IO_FLAGS));
    CHL_TRY(chl_context(
        chl_check_log_priors(self->log_priors.data, self->log_priors.size, &self->model), "%s",
        options->log_priors));
  }
  self->config = (chl_disc_config){.size = sizeof self->config,
                                   .criterion = criterion,
                                   .acoustic_scale = options->acoustic_scale,
                                   .boost = options->boost,
                                   .drop_frames = options->drop_frames,
                                   .one_silence_class = options->one_silence_class,
                                   .silence_phones = self->silence_phones.data,
                                   .num_silence_phones = self->silence_phones.size,
                                   .log_priors = self->log_priors.data,
                                   .num_log_priors = self->log_priors.size};
  // A fault in the options is not to be blamed on the first example.
  chl_disc_loss *trial;
  CHL_TRY(chl_disc_loss_new(&trial, &self->model, &self->config));
  chl_disc_loss_free(trial);
  return CHL_OK;
}

static chl_status score_all(cli_counts *counts, scorer *self, const cli_args *args) {
  CHL_TRY(configure(self, args->values[0]));
  CHL_TRY(chl_lookup_open(&self->outputs, self->outputs_name, &chl_matrix_codec, CLI_IO_FLAGS));
  CHL_TRY(chl_writer_open(&self->derivatives, args->values[3], &chl_matrix_codec, CLI_IO_FLAGS));
  CHL_TRY(chl_output_open(&self->lines, "-", 0));
  const cli_job job = {.rspecifier = args->values[1],
                       .codec = &chl_disc_example_codec,
                       .num_threads = self->options->num_threads,
                       .context = self,
                       .work_size = sizeof(example_work),
                       .clear_work = clear_work,
                       .prepare = find_output,
                       .transform = score_example,
                       .emit = report};
  CHL_TRY(cli_run_job(counts, &job));
  if (counts->done > 0) return CHL_OK;
  return chl_fail(CHL_INVALID, "none of the %zu examples in %s has an output in %s", counts->read,
                  job.rspecifier, self->outputs_name);
}

static void summarise(const scorer *self, const cli_counts *counts) {
  chl_info("Scored %zu examples; %zu had no output, and %zu sequences failed.", counts->done,
           counts->read - counts->done, self->num_failed);
  const double frames = self->total.weight;
  if (frames == 0) return;
  const double objective = self->total.objective / frames,
               numerator = self->total.numerator / frames;
  const char *title = criterion_titles[self->config.criterion];
  if (self->config.criterion == CHL_CRITERION_MMI) {
    chl_info("%s objective function is %g - %g = %g per frame, over %g frames.", title, numerator,
             numerator - objective, objective, frames);
  } else {
    chl_info("%s objective function is %g per frame, over %g frames.", title, objective, frames);
  }
}

static chl_status run_objective(const void *options, const cli_args *args) {
  scorer self = {.options = options, .outputs_name = args->values[2]};
  cli_counts counts = {0};
  chl_status status = score_all(&counts, &self, args);
  status = chl_lookup_close(self.outputs, chl_writer_close(self.derivatives, status));
  status = chl_output_close(&self.lines, status);
  if (status == CHL_OK) summarise(&self, &counts);
  chl_transition_model_clear(&self.model);
  chl_vec_clear(&self.silence_phones);
  chl_vec_clear(&self.log_priors);
  return status;
}

static const chl_option objective_table[] = {
    CHL_OPTION(objective_options, criterion, "criterion", "smbr", "One of mmi, smbr and mpfe"),
    CHL_OPTION(objective_options, acoustic_scale, "acoustic-scale", "0.1",
               "Scales the network's outputs against the lattice's graph costs"),
    CHL_OPTION(objective_options, boost, "boost", "0",
               "For mmi: add this to a path's log-likelihood for each frame of a wrong phone"),
    CHL_OPTION(objective_options, drop_frames, "drop-frames", "false",
               "For mmi: give no derivative on frames where the lattice lacks the reference's pdf"),
    CHL_OPTION(objective_options, one_silence_class, "one-silence-class", "false",
               "For smbr and mpfe: count any silence for a silence as right, not as never right"),
    CHL_OPTION(objective_options, silence_phones, "silence-phones", "",
               "Ids of the silence phones, as 1:2:3; their frames are not boosted"),
    CHL_OPTION(objective_options, log_priors, "log-priors", "",
               "File with a vector of the pdfs' log priors, to subtract from the outputs"),
    CHL_OPTION(objective_options, apply_deriv_weights, "apply-deriv-weights", "false",
               "Scale the derivative by the examples' per-frame weights"),
    CHL_OPTION(objective_options, output_name, "output-name", "",
               "Which output of each example to score; by default its first"),
    CLI_NUM_THREADS_OPTION(objective_options),
    {0},
};

const cli_command cli_discriminative_commands[] = {
    {
        .name = "discriminative-objective",
        .summary = "Compute the MMI, sMBR or MPFE objective and its derivative",
        .arguments = "<model> <egs-rspecifier> <outputs-rspecifier> [<derivs-wspecifier>]",
        .details =
            "Prints \"key objective weight\" for each example that has a network output, and "
            "a summary on standard error. An output has a row for each frame, or for a "
            "merged example row frame * sequences + sequence. The derivative is Kaldi's, "
            "which leaves out the acoustic scale. Only the transition model is read from "
            "<model>: give a network's priors with --log-priors.",
        .min_args = 3,
        .max_args = 4,
        .options = objective_table,
        .options_size = sizeof(objective_options),
        .run = run_objective,
    },
    {0},
};
