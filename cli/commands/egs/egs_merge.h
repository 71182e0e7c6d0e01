// nnet3-chain-merge-egs and nnet3-discriminative-merge-egs.
#ifndef CLI_EGS_MERGE_H
#define CLI_EGS_MERGE_H

#include "frame/command.h"

typedef struct {
  const char *minibatch_size;
  bool compress, multilingual;
  const char *measure_output_frames, *discard_partial_minibatches;
} cli_merge_options;

extern const chl_option cli_merge_option_table[];

chl_status cli_merge_chain_egs(const void *options, const cli_args *args);
chl_status cli_merge_disc_egs(const void *options, const cli_args *args);

#endif
