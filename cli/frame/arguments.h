// Kaldi's command-line grammar: "--name=value" options, then positional arguments.
#ifndef CLI_ARGUMENTS_H
#define CLI_ARGUMENTS_H

#include "base/alloc.h"
#include "frame/command.h"

// The options that every command takes.
typedef struct {
  const char *config;
  bool help;
  bool print_args;
  const char *trace;
  int32_t verbose;
} cli_standard_options;

extern const chl_option cli_standard_option_table[];

typedef struct {
  const cli_command *command;
  cli_standard_options standard;
  void *options;
  cli_args args;
  chl_arena arena;  // Owns the above, and the text of config files.
} cli_invocation;

// `words` are those after the command's name. Config files are applied first, so that the command
// line overrides them. The caller sets `command`, and clears `arena` even after a failure.
CHL_MUST_USE chl_status cli_parse_arguments(cli_invocation *invocation, int count,
                                            char *const *words);

// Fails, with the usage, unless the command takes this many positional arguments.
CHL_MUST_USE chl_status cli_check_argument_count(const cli_invocation *invocation);

#endif
