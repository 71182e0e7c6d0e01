// Kaldi's graphs.
#include "frame/command.h"

const cli_command cli_graph_commands[] = {
    {0},
};
