// Forced alignment.
#include "frame/command.h"

const cli_command cli_forced_commands[] = {
    {0},
};
