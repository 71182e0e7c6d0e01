// The list of command families, in the order that the help shows them.
#include <string.h>

#include "frame/command.h"

extern const cli_command cli_loss_commands[];
extern const cli_command cli_nbest_commands[];
extern const cli_command cli_linear_commands[];
extern const cli_command cli_edit_commands[];
extern const cli_command cli_prune_commands[];
extern const cli_command cli_discriminative_commands[];
extern const cli_command cli_egs_commands[];
extern const cli_command cli_prepare_commands[];
extern const cli_command cli_make_egs_commands[];
extern const cli_command cli_setup_commands[];
extern const cli_command cli_align_commands[];
extern const cli_command cli_confidence_commands[];
extern const cli_command cli_inspect_commands[];
extern const cli_command cli_scoring_commands[];
extern const cli_command cli_decode_commands[];
extern const cli_command cli_forced_commands[];
extern const cli_command cli_lm_commands[];
extern const cli_command cli_graph_commands[];
extern const cli_command cli_latgen_commands[];
extern const cli_command cli_rescore_commands[];
extern const cli_command cli_combine_commands[];
extern const cli_command cli_boost_commands[];

const cli_family cli_families[] = {
    {"Decoding", cli_decode_commands},
    {"Forced alignment", cli_forced_commands},
    {"Language models", cli_lm_commands},
    {"The LF-MMI loss", cli_loss_commands},
    {"Chain graphs and supervision", cli_prepare_commands},
    {"Making examples", cli_make_egs_commands},
    {"Training examples", cli_egs_commands},
    {"Kaldi's graphs", cli_graph_commands},
    {"Decoding with Kaldi's graphs", cli_latgen_commands},
    {"Best paths", cli_nbest_commands},
    {"N-best lists", cli_linear_commands},
    {"Editing lattices", cli_edit_commands},
    {"Pruning lattices", cli_prune_commands},
    {"Combining lattices", cli_combine_commands},
    {"Rescoring lattices", cli_rescore_commands},
    {"Boosting lattices", cli_boost_commands},
    {"Discriminative training", cli_discriminative_commands},
    {"Aligning lattices", cli_align_commands},
    {"Posteriors and confidence", cli_confidence_commands},
    {"Inspecting lattices", cli_inspect_commands},
    {"Scoring", cli_scoring_commands},
    {"Set-up", cli_setup_commands},
    {NULL, NULL},
};

const cli_command *cli_find_command(const char *name) {
  for (const cli_family *family = cli_families; family->title != NULL; family++) {
    for (const cli_command *command = family->commands; command->name != NULL; command++) {
      if (strcmp(command->name, name) == 0) return command;
    }
  }
  return NULL;
}
