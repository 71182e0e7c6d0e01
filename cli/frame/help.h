// Text made from the command and option tables.
#ifndef CLI_HELP_H
#define CLI_HELP_H

#include <stdio.h>

#include "frame/command.h"

void cli_print_overview(FILE *stream);
void cli_print_help(FILE *stream, const cli_command *command);
// The command reference, as Markdown.
void cli_print_reference(FILE *stream);
// A script for bash, which zsh takes too after bashcompinit.
void cli_print_completion(FILE *stream);

#endif
