#include "commands/egs/egs_info.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/macros.h"
#include "base/number.h"
#include "chain/fit.h"
#include "commands/egs/outline.h"
#include "egs/summary.h"
#include "frame/records.h"
#include "fst/io.h"

enum { MAX_MISFITS_SHOWN = 5 };

const chl_option cli_info_option_table[] = {
    CHL_OPTION(cli_info_options, json, "json", "false", "Print the summary as JSON"),
    CHL_OPTION(cli_info_options, den_fst, "den-fst", "",
               "Check that every example fits this denominator graph, and exit with 1 if not"),
    {0},
};

typedef struct {
  const char *den_fst;  // NULL if there is none to check.
  chl_fst den_graph;
  chl_fit_checker checker;
  int64_t num_misfits;
  chl_egs_summary summary;
  chl_output out;
} survey;

static chl_status check_fit(survey *self, const char *key, const chl_example *example) {
  if (example->kind != CHL_CHAIN_EXAMPLE) {
    return chl_fail(CHL_INVALID,
                    "--den-fst is for chain examples, but this is a discriminative one");
  }
  for (size_t i = 0; i < example->outputs.size; i++) {
    const chl_example_output *output = &example->outputs.data[i];
    const chl_status status = chl_check_fit(&self->checker, &output->chain);
    if (status == CHL_OK) continue;
    if (status != CHL_INVALID) return status;
    if (self->num_misfits++ < MAX_MISFITS_SHOWN) {
      chl_warn("output '%s' of %s does not fit %s: %s", output->name.data, key, self->den_fst,
               chl_error_message());
    }
    break;
  }
  return CHL_OK;
}

static chl_status add_record(void *context, const cli_record *record) {
  survey *self = context;
  CHL_TRY(chl_egs_summary_add(&self->summary, record->key, record->input));
  return self->den_fst == NULL ? CHL_OK : check_fit(self, record->key, record->input);
}

static void print_spread(cli_outline *outline, const char *name, chl_spread spread) {
  if (spread.count == 0) return;
  const double mean = spread.sum / (double)spread.count;
  cli_outline_item(outline, name);
  if (outline->json) {
    chl_output_printf(outline->out, "{\"min\": %.8g, \"mean\": %.8g, \"max\": %.8g}", spread.min,
                      mean, spread.max);
  } else if (spread.min == spread.max) {
    chl_output_printf(outline->out, "%.7g", spread.min);
  } else {
    chl_output_printf(outline->out, "%.7g to %.7g, mean %.5g", spread.min, spread.max, mean);
  }
}

// Names the one kind that was seen, or else lists them: "compressed, full".
static void print_kinds(cli_outline *outline, const char *name, const char *const *kinds,
                        const int64_t *counts, size_t num_kinds) {
  cli_outline_item(outline, name);
  const char *quote = outline->json ? "\"" : "", *separator = "";
  chl_output_text(outline->out, quote);
  for (size_t i = 0; i < num_kinds; i++) {
    if (counts[i] == 0) continue;
    chl_output_printf(outline->out, "%s%s", separator, kinds[i]);
    separator = ", ";
  }
  chl_output_text(outline->out, quote);
}

static void print_inputs(cli_outline *outline, const chl_egs_summary *summary) {
  static const char *const storage[] = {[CHL_MATRIX_FULL] = "full",
                                        [CHL_MATRIX_COMPRESSED] = "compressed",
                                        [CHL_MATRIX_SPARSE] = "sparse"};
  cli_outline_open(outline, "inputs");
  for (size_t i = 0; i < summary->inputs.size; i++) {
    const chl_input_summary *input = &summary->inputs.data[i];
    cli_outline_open(outline, chl_intern_key(&summary->input_names, (int32_t)i, NULL));
    print_spread(outline, "dim", input->dim);
    print_spread(outline, "rows", input->rows);
    print_spread(outline, "left_context", input->left_context);
    print_spread(outline, "right_context", input->right_context);
    print_kinds(outline, "storage", storage, input->by_storage, CHL_COUNT(storage));
    cli_outline_close(outline);
  }
  cli_outline_close(outline);
}

static void print_outputs(cli_outline *outline, const chl_egs_summary *summary) {
  static const char *const kinds[] = {
      [CHL_CONSTRAINED] = "constrained",
      [CHL_UNCONSTRAINED] = "unconstrained",
      [CHL_END_TO_END] = "end-to-end",
      [CHL_UNCONSTRAINED_OR_END_TO_END] = "unconstrained or end-to-end",
      [CHL_DISCRIMINATIVE] = "discriminative"};
  cli_outline_open(outline, "outputs");
  for (size_t i = 0; i < summary->outputs.size; i++) {
    const chl_output_summary *output = &summary->outputs.data[i];
    cli_outline_open(outline, chl_intern_key(&summary->output_names, (int32_t)i, NULL));
    print_kinds(outline, "kind", kinds, output->by_kind, CHL_COUNT(kinds));
    print_spread(outline, "label_dim", output->label_dim);
    print_spread(outline, "frame_subsampling", output->frame_step);
    print_spread(outline, "weight", output->weight);
    print_spread(outline, "states_per_sequence", output->states);
    print_spread(outline, "arcs_per_sequence", output->arcs);
    cli_outline_int(outline, "examples_with_deriv_weights", output->with_deriv_weights);
    cli_outline_close(outline);
  }
  cli_outline_close(outline);
}

static void print_share(cli_outline *outline, const char *name, uint64_t bytes, uint64_t total) {
  cli_outline_int(outline, name, (int64_t)bytes);
  if (outline->json) return;
  char size[CHL_NUMBER_SIZE];
  chl_output_printf(outline->out, " (%s, %.1f%%)", chl_format_size(size, bytes),
                    100.0 * (double)bytes / (double)total);
}

static void print_bytes(cli_outline *outline, chl_byte_counts bytes) {
  const uint64_t named = bytes.features + bytes.supervision + bytes.indexes + bytes.deriv_weights;
  cli_outline_open(outline, "bytes");
  print_share(outline, "total", bytes.total, bytes.total);
  print_share(outline, "features", bytes.features, bytes.total);
  print_share(outline, "supervision", bytes.supervision, bytes.total);
  print_share(outline, "indexes", bytes.indexes, bytes.total);
  print_share(outline, "deriv_weights", bytes.deriv_weights, bytes.total);
  print_share(outline, "other", bytes.total - named, bytes.total);
  cli_outline_close(outline);
}

static void print_survey(cli_outline *outline, const survey *self) {
  const chl_egs_summary *summary = &self->summary;
  cli_outline_open(outline, NULL);
  cli_outline_int(outline, "examples", summary->sequences.count);
  cli_outline_int(outline, "sequences", (int64_t)summary->sequences.sum);
  cli_outline_int(outline, "output_frames", summary->frames);
  print_spread(outline, "sequences_per_example", summary->sequences);
  cli_outline_open(outline, "sequences_by_length");
  for (size_t i = 0; i < summary->lengths.size; i++) {
    char frames[CHL_NUMBER_SIZE];
    chl_format_int(frames, summary->lengths.data[i].frames);
    cli_outline_int(outline, frames, summary->lengths.data[i].count);
  }
  cli_outline_close(outline);
  print_inputs(outline, summary);
  print_outputs(outline, summary);
  print_bytes(outline, summary->bytes);
  if (self->den_fst != NULL) {
    cli_outline_open(outline, "den_fst");
    cli_outline_text(outline, "file", self->den_fst);
    cli_outline_int(outline, "largest_label", self->checker.max_label);
    cli_outline_int(outline, "examples_that_fit", summary->sequences.count - self->num_misfits);
    cli_outline_int(outline, "examples_that_do_not", self->num_misfits);
    cli_outline_close(outline);
  }
  cli_outline_close(outline);
}

static chl_status describe(survey *self, const char *rspecifier, bool json) {
  if (self->den_fst != NULL) {
    CHL_TRY(chl_read_file(&self->den_graph, &chl_fst_codec, self->den_fst, CLI_IO_FLAGS));
    CHL_TRY(
        chl_context(chl_fit_checker_init(&self->checker, &self->den_graph), "%s", self->den_fst));
  }
  const cli_job job = {
      .rspecifier = rspecifier, .codec = &chl_example_codec, .context = self, .emit = add_record};
  cli_counts counts;
  CHL_TRY(cli_run_job(&counts, &job));
  if (counts.read == 0) return chl_fail(CHL_INVALID, "%s has no examples", rspecifier);
  CHL_TRY(chl_output_open(&self->out, "-", CLI_IO_FLAGS));
  print_survey(&(cli_outline){.out = &self->out, .json = json}, self);
  return CHL_OK;
}

chl_status cli_egs_info(const void *options, const cli_args *args) {
  const cli_info_options *given = options;
  survey self = {.den_fst = given->den_fst[0] == '\0' ? NULL : given->den_fst};
  const chl_status status = describe(&self, args->values[0], given->json);
  const int64_t num_examples = self.summary.sequences.count;
  chl_fst_clear(&self.den_graph);
  chl_fit_checker_clear(&self.checker);
  chl_egs_summary_clear(&self.summary);
  CHL_TRY(chl_output_close(&self.out, status));
  if (self.num_misfits == 0) return CHL_OK;
  return chl_fail(CHL_INVALID,
                  "%" PRId64 " of %" PRId64
                  " examples do not fit %s; it may come from another "
                  "tree or phone language model",
                  self.num_misfits, num_examples, self.den_fst);
}
