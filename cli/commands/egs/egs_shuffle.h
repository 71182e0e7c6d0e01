// The shuffle-egs and subset-egs commands, chain and discriminative.
#ifndef CLI_EGS_SHUFFLE_H
#define CLI_EGS_SHUFFLE_H

#include "frame/command.h"

typedef struct {
  int32_t srand, buffer_size;
  uint64_t max_memory;
} cli_shuffle_options;

typedef struct {
  int32_t srand, count;
  bool randomize_order;
} cli_subset_options;

extern const chl_option cli_shuffle_option_table[], cli_subset_option_table[];

chl_status cli_shuffle_chain_egs(const void *options, const cli_args *args);
chl_status cli_shuffle_disc_egs(const void *options, const cli_args *args);
chl_status cli_subset_chain_egs(const void *options, const cli_args *args);
chl_status cli_subset_disc_egs(const void *options, const cli_args *args);

#endif
