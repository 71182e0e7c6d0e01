// The commands that run the LF-MMI loss. Each has a file; loss_commands.c has their table.
#ifndef CLI_LOSS_COMMANDS_H
#define CLI_LOSS_COMMANDS_H

#include "commands/loss/loss_options.h"

typedef struct {
  cli_loss_options loss;
  float leaky, out_of_range;
  int32_t minibatch_size;
  bool apply_deriv_weights;
  const char *output_name;
} cli_objective_options;

typedef struct {
  cli_loss_options loss;
  float leaky, out_of_range;
  int32_t batch, frames, pdfs, repeats;
  const char *type;
  bool time_major;
} cli_benchmark_options;

chl_status cli_run_objective(const void *options, const cli_args *args);
chl_status cli_run_benchmark(const void *options, const cli_args *args);

#endif
