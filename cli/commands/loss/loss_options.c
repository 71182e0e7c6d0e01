#include "commands/loss/loss_options.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/macros.h"
#include "frame/profiling.h"
#include "frame/values.h"
#include "fst/io.h"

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
    CHL_OPTION(cli_loss_options, exact, "exact", "false",
               "For whole utterances: the denominator runs from its start state to a final state, "
               "with no leak, no clamp of the outputs and no out-of-range penalty"),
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

// normalization.fst is den.fst with every state final, and a new start that leads nearly anywhere.
static bool looks_like_normalization(const chl_fst *fst) {
  if (chl_fst_is_empty(fst)) return false;
  for (int32_t s = 0; s < fst->num_states; s++) {
    if (s != fst->start && fst->final[s].graph != 0) return false;
  }
  for (size_t a = 0; a < chl_fst_num_arcs(fst); a++) {
    if (fst->arcs[a].next == fst->start) return false;
  }
  return chl_arcs_end(fst, fst->start) - chl_arcs_begin(fst, fst->start) >= fst->num_states;
}

// Each state's probabilities sum to one, as in den.fst, but few states have an HMM's self-loop.
static bool looks_like_language_model(const chl_fst *fst) {
  int32_t with_loops = 0;
  for (int32_t s = 0; s < fst->num_states; s++) {
    double total = exp(-(double)fst->final[s].graph);
    bool has_loop = false;
    for (const chl_arc *arc = chl_arcs_begin(fst, s); arc != chl_arcs_end(fst, s); arc++) {
      total += exp(-(double)arc->weight.graph);
      has_loop |= arc->next == s;
    }
    if (!(fabs(total - 1) < 1e-3)) return false;
    with_loops += has_loop;
  }
  return fst->num_states >= 10 && 5 * (int64_t)with_loops < fst->num_states;
}

chl_status cli_read_den_graph(cli_den_graph *out, const cli_loss_options *options,
                              const char *name) {
  *out = (cli_den_graph){.name = name,
                         .config = {.size = sizeof out->config,
                                    .num_threads = options->num_threads,
                                    .exact = options->exact}};
  CHL_TRY(cli_find_choice(&out->config.backend, "device", options->device, device_names,
                          CHL_COUNT(device_names)));
  CHL_TRY(chl_read_file(&out->fst, &chl_fst_codec, name, CLI_IO_FLAGS));
  out->states = out->fst.num_states;
  out->arcs = chl_fst_num_arcs(&out->fst);
  if (looks_like_normalization(&out->fst)) {
    chl_warn("%s looks like a normalization.fst; the loss needs the den.fst made with it", name);
  } else if (looks_like_language_model(&out->fst)) {
    chl_warn("%s looks like a phone_lm.fst; the loss needs the den.fst made from it", name);
  }
  return CHL_OK;
}

chl_status cli_open_runner(chl_runner *runner, cli_den_graph *graph, int32_t num_pdfs) {
  const double begin = chl_seconds();
  const chl_status status = chl_runner_open(runner, &graph->fst, num_pdfs, &graph->config);
  graph->prepare_seconds = chl_seconds() - begin;
  chl_fst_clear(&graph->fst);
  if (status == CHL_INVALID) chl_prefix_error("%s", graph->name);
  return status;
}

const char *cli_device_name(const chl_runner *runner) {
  return device_names[chl_loss_backend(runner->loss)];
}
