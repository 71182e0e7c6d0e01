// Decoding.
#include "frame/command.h"

const cli_command cli_decode_commands[] = {
    {0},
};
