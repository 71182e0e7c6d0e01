// Combining lattices.
#include "frame/command.h"

const cli_command cli_combine_commands[] = {
    {0},
};
