// nnet3-chain-copy-egs and nnet3-discriminative-copy-egs.
#ifndef CLI_EGS_COPY_H
#define CLI_EGS_COPY_H

#include "frame/command.h"

typedef struct {
  bool random;
  float keep_proportion;
  int32_t srand, frame_shift;
} cli_copy_options;

typedef struct {
  cli_copy_options common;
  int32_t left_context, right_context;
  const char *weights, *outputs;
} cli_chain_copy_options;

extern const chl_option cli_copy_option_table[], cli_chain_copy_option_table[];

chl_status cli_copy_chain_egs(const void *options, const cli_args *args);
chl_status cli_copy_disc_egs(const void *options, const cli_args *args);

#endif
