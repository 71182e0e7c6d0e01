// Rescoring lattices.
#include "frame/command.h"

const cli_command cli_rescore_commands[] = {
    {0},
};
