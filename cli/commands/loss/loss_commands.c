#include "commands/loss/loss_commands.h"

#include "frame/profiling.h"

static const chl_option objective_table[] = {
    CLI_LEAKY_OPTION(cli_objective_options, "1e-05"),
    CLI_OUT_OF_RANGE_OPTION(cli_objective_options, "0"),
    CHL_OPTION_IN(cli_objective_options, minibatch_size, "minibatch-size", "64", 1, INT32_MAX,
                  "Sequences to compute together; a merged example is never split"),
    CHL_OPTION(cli_objective_options, apply_deriv_weights, "apply-deriv-weights", "false",
               "Scale both derivatives by the examples' per-frame weights"),
    CHL_OPTION(cli_objective_options, output_name, "output-name", "",
               "Which output of each example to score; by default its first"),
    CHL_OPTIONS_OF(cli_objective_options, loss, NULL, cli_loss_option_table),
    {0},
};

static const chl_option benchmark_table[] = {
    CHL_OPTION_IN(
        cli_benchmark_options, batch, "batch", "128", 1, INT32_MAX,
        "Sequences in the minibatch; with egs, at most as many as have the first's length"),
    CHL_OPTION_IN(cli_benchmark_options, frames, "frames", "50", 1, INT32_MAX,
                  "Output frames of each sequence, when no egs are given"),
    CHL_OPTION_IN(cli_benchmark_options, pdfs, "pdfs", "0", 0, INT32_MAX,
                  "Output dimension, when no egs are given"),
    CHL_OPTION_IN(cli_benchmark_options, repeats, "repeats", "9", 1, INT32_MAX,
                  "Timed runs after one to warm up; the median is printed"),
    CHL_OPTION(cli_benchmark_options, type, "type", "float32",
               "Element type of outputs and derivative: float32, float16 or bfloat16"),
    CHL_OPTION(cli_benchmark_options, time_major, "time-major", "false",
               "Lay the outputs out frame after frame, as Kaldi does"),
    CLI_LEAKY_OPTION(cli_benchmark_options, "0.1"),
    CLI_OUT_OF_RANGE_OPTION(cli_benchmark_options, "0.01"),
    CHL_OPTIONS_OF(cli_benchmark_options, loss, NULL, cli_loss_option_table),
    {0},
};

static chl_status run_objective(const void *options, const cli_args *args) {
  const cli_objective_options *given = options;
  return cli_run_profiled(given->loss.memory_profile, cli_run_objective, options, args);
}

static chl_status run_benchmark(const void *options, const cli_args *args) {
  const cli_benchmark_options *given = options;
  return cli_run_profiled(given->loss.memory_profile, cli_run_benchmark, options, args);
}

const cli_command cli_loss_commands[] = {
    {
        .name = "chain-objective",
        .summary = "Compute the LF-MMI objective and its derivative",
        .arguments = "<den.fst> <egs-rspecifier> <outputs-rspecifier> [<derivs-wspecifier> "
                     "[<xent-derivs-wspecifier>]]",
        .details = "Prints \"key objective l2-term weight\" for each example that has a network "
                   "output, and a summary on standard error. An output has a row for each frame, "
                   "or for a merged example row frame * sequences + sequence. The derivative is "
                   "that of the objective and both penalties; the xent derivative holds the "
                   "weighted numerator posteriors. A sequence that has a NaN or no path gets a "
                   "warning, -10 a frame and a zero derivative.",
        .min_args = 3,
        .max_args = 5,
        .options = objective_table,
        .options_size = sizeof(cli_objective_options),
        .run = run_objective,
    },
    {
        .name = "chain-benchmark",
        .summary = "Time the loss and its derivative on random outputs",
        .arguments = "<den.fst> [<unmerged-egs-rspecifier>]",
        .details = "Prints the wall-clock time of the denominator alone and, given egs, of the "
                   "whole loss with the upload of its numerators. A second line has the graph's "
                   "size, the time to prepare it and to pack the minibatch, the size of the "
                   "workspace, and all the memory held on the device: graph, tensors and "
                   "workspace. The outputs are normal, with a standard deviation of 2.",
        .min_args = 1,
        .max_args = 2,
        .options = benchmark_table,
        .options_size = sizeof(cli_benchmark_options),
        .run = run_benchmark,
    },
    {0},
};
