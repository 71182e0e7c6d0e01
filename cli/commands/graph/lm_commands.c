// Language models.
#include "frame/command.h"

const cli_command cli_lm_commands[] = {
    {0},
};
