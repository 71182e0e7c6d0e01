// Making a language model from text.
#include "frame/command.h"
#include "io/lines.h"
#include "lm/estimate.h"

typedef struct {
  int32_t order;
  bool keyed;
} estimate_options;

static const chl_option estimate_table[] = {
    CHL_OPTION_IN(estimate_options, order, "order", "3", 1, CHL_MAX_ESTIMATED_ORDER,
                  "The length of the longest n-grams"),
    CHL_OPTION(estimate_options, keyed, "keyed", "true",
               "Each line begins with a key, as in a data folder's text"),
    {0},
};

static chl_status count_line(void *counts, const chl_lines *lines) {
  return chl_ngram_counts_add(counts, lines->text);
}

static chl_status count_keyed_line(void *counts, const chl_lines *lines) {
  return chl_ngram_counts_add(counts, lines->fields.size > 1 ? chl_lines_rest(lines, 1) : "");
}

static chl_status run_estimate(const void *given, const cli_args *args) {
  const estimate_options *options = given;
  chl_ngram_counts counts = {.order = options->order};
  chl_status status = chl_read_lines(args->values[0], CLI_IO_FLAGS,
                                     options->keyed ? count_keyed_line : count_line, &counts);
  if (status == CHL_OK) {
    status = chl_write_estimated_arpa(args->values[1], &counts, CLI_IO_FLAGS);
    if (status == CHL_INVALID) chl_prefix_error("%s", args->values[0]);
  }
  chl_ngram_counts_clear(&counts);
  return status;
}

const cli_command cli_lm_commands[] = {
    {
        .name = "estimate-lm",
        .summary = "Estimate a smoothed n-gram model of a text, as an ARPA file",
        .arguments = "<text> <arpa-out>",
        .details = "The text has a sentence on each line. The smoothing is interpolated, modified "
                   "Kneser-Ney, and no n-gram is pruned.",
        .min_args = 2,
        .max_args = 2,
        .options = estimate_table,
        .options_size = sizeof(estimate_options),
        .run = run_estimate,
    },
    {0},
};
