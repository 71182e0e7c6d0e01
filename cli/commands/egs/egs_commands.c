// The commands that carry examples to a trainer. Each Kaldi-named one exists for both kinds.
#include <limits.h>

#include "commands/egs/egs_copy.h"
#include "commands/egs/egs_info.h"
#include "commands/egs/egs_merge.h"
#include "commands/egs/egs_shuffle.h"

// clang-format off
#define COPY_COMMAND(kind, options_type, table, function)                        \
  {.name = "nnet3-" kind "-copy-egs",                                            \
   .summary = "Copy " kind " examples, shifting, sampling or dealing them out",  \
   .arguments = "<egs-rspecifier> <egs-wspecifier> [<egs-wspecifier> ...]",      \
   .min_args = 2, .max_args = INT_MAX,                                           \
   .options = (table), .options_size = sizeof(options_type),                     \
   .replaces_kaldi = true, .run = (function)}

#define FILTER_COMMAND(command, text, options_type, table, function)             \
  {.name = (command), .summary = (text),                                         \
   .arguments = "<egs-rspecifier> <egs-wspecifier>",                             \
   .min_args = 2, .max_args = 2,                                                 \
   .options = (table), .options_size = sizeof(options_type),                     \
   .replaces_kaldi = true, .run = (function)}

#define SHUFFLE_COMMAND(kind, function)                                          \
  FILTER_COMMAND("nnet3-" kind "-shuffle-egs",                                   \
                 "Put " kind " examples in random order, within a memory limit", \
                 cli_shuffle_options, cli_shuffle_option_table, function)

#define SUBSET_COMMAND(kind, function)                                           \
  FILTER_COMMAND("nnet3-" kind "-subset-egs",                                    \
                 "Keep a random subset of " kind " examples",                    \
                 cli_subset_options, cli_subset_option_table, function)

#define MERGE_COMMAND(kind, function)                                            \
  FILTER_COMMAND("nnet3-" kind "-merge-egs",                                     \
                 "Merge " kind " examples of like structure into minibatches",   \
                 cli_merge_options, cli_merge_option_table, function)
// clang-format on

const cli_command cli_egs_commands[] = {
    {
        .name = "egs-info",
        .summary = "Summarise an archive of examples, and check it against a denominator graph",
        .arguments = "<egs-rspecifier>",
        .details = "Takes chain and discriminative examples, merged or not. Bytes are counted as "
                   "in a binary archive.",
        .min_args = 1,
        .max_args = 1,
        .options = cli_info_option_table,
        .options_size = sizeof(cli_info_options),
        .run = cli_egs_info,
    },
    COPY_COMMAND("chain", cli_chain_copy_options, cli_chain_copy_option_table, cli_copy_chain_egs),
    SHUFFLE_COMMAND("chain", cli_shuffle_chain_egs),
    SUBSET_COMMAND("chain", cli_subset_chain_egs),
    MERGE_COMMAND("chain", cli_merge_chain_egs),
    COPY_COMMAND("discriminative", cli_copy_options, cli_copy_option_table, cli_copy_disc_egs),
    SHUFFLE_COMMAND("discriminative", cli_shuffle_disc_egs),
    SUBSET_COMMAND("discriminative", cli_subset_disc_egs),
    MERGE_COMMAND("discriminative", cli_merge_disc_egs),
    {0},
};
