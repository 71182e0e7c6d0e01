// What a command is. Each family of commands is one file with one table, listed in commands.c.
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include "base/options.h"

// The program, unlike the library, always lets specifiers run commands.
enum { CLI_IO_FLAGS = CHL_ALLOW_COMMANDS, CLI_MAX_ARGS = 8 };

// Positional arguments. Those not given, below CLI_MAX_ARGS, read as "".
typedef struct {
  int count;
  const char *const *values;
} cli_args;

typedef struct {
  const char *name;
  const char *summary;    // One line, with no full stop.
  const char *arguments;  // "<in-rspecifier> [<out-wspecifier>]"
  const char *details;    // Optional paragraphs for --help and the reference.
  int min_args, max_args;
  const chl_option *options;  // Optional, for a struct of `options_size` bytes.
  size_t options_size;
  bool replaces_kaldi;   // Kaldi has a program of this name, so a link is made for it.
  bool replaces_script;  // It replaces a shell script of Kaldi's, so it takes "--name value" too.
  // A failure prints its message and gives exit status 1.
  chl_status (*run)(const void *options, const cli_args *args);
} cli_command;

typedef struct {
  const char *title;
  const cli_command *commands;  // Ends with a zeroed row.
} cli_family;

// Ends with a zeroed row.
extern const cli_family cli_families[];

// Returns NULL if there is no such command.
const cli_command *cli_find_command(const char *name);

#endif
