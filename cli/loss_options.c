#include "loss_options.h"

#include "base/clock.h"
#include "base/macros.h"
#include "fst/io.h"
#include "profiling.h"

static const char *const device_names[] = {
    [CHL_BACKEND_AUTO] = "auto",
    [CHL_BACKEND_CPU] = "cpu",
    [CHL_BACKEND_CUDA] = "cuda",
    [CHL_BACKEND_REFERENCE] = "reference",
};

const chl_option cli_loss_option_table[] = {
    CHL_OPTION(cli_loss_options, device, "device", "auto",
               "auto, cpu, cuda, or reference for the slow float64 back end"),
    CHL_OPTION_IN(cli_loss_options, num_threads, "num-threads", "1", 1, 1024,
                  "Threads of the CPU back end; the results do not depend on it"),
    CHL_OPTION_IN(cli_loss_options, l2_regularize, "l2-regularize", "0", 0, 1e30,
                  "Weight of a penalty on the square of each output"),
    CHL_OPTION(cli_loss_options, memory_limit, "memory-limit", "0",
               "The most workspace to use, recomputing from checkpoints to keep to it; 0 for any"),
    CLI_MEMORY_PROFILE_OPTION(cli_loss_options),
    CHL_OPTION(cli_loss_options, xent_regularize, "xent-regularize", "0",
               "No effect, as in Kaldi's loss: the trainer scales the cross-entropy derivative"),
    CHL_OPTION(cli_loss_options, numerator_threads, "numerator-graph-threads", "0",
               "No effect: the numerator runs where the denominator does"),
    {0},
};

chl_loss_options cli_make_loss_options(const cli_loss_options *options, float leaky,
                                       float out_of_range) {
  return (chl_loss_options){.size = sizeof(chl_loss_options),
                            .leaky_hmm_coefficient = leaky,
                            .l2_regularize = options->l2_regularize,
                            .out_of_range_regularize = out_of_range,
                            .memory_limit = options->memory_limit};
}

static chl_status find_backend(int32_t *out, const char *name) {
  for (*out = 0; *out < (int32_t)CHL_COUNT(device_names); ++*out) {
    if (strcmp(name, device_names[*out]) == 0) return CHL_OK;
  }
  return chl_fail(CHL_INVALID, "--device: expected auto, cpu, cuda or reference, not \"%s\"", name);
}

chl_status cli_open_runner(chl_runner *runner, cli_graph_facts *facts,
                           const cli_loss_options *options, const char *den_name,
                           int32_t num_pdfs) {
  chl_loss_config config = {.size = sizeof config, .num_threads = options->num_threads};
  CHL_TRY(find_backend(&config.backend, options->device));
  chl_fst den = {0};
  chl_status status = chl_read_file(&den, &chl_fst_codec, den_name, CLI_IO_FLAGS);
  if (status == CHL_OK) {
    const double begin = chl_seconds();
    status = chl_runner_open(runner, &den, num_pdfs, &config);
    *facts = (cli_graph_facts){den.num_states, chl_fst_num_arcs(&den), chl_seconds() - begin};
    if (status == CHL_INVALID) chl_prefix_error("%s", den_name);
  }
  chl_fst_clear(&den);
  return status;
}

const char *cli_device_name(const chl_runner *runner) {
  return device_names[chl_loss_backend(runner->loss)];
}
