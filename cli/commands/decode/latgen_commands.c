// Decoding with Kaldi's graphs.
#include "frame/command.h"

const cli_command cli_latgen_commands[] = {
    {0},
};
