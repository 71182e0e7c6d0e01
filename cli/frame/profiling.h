// --trace, which every command takes, and --memory-profile, which the loss commands do. An empty
// file name turns either off. The files are written after a failure too, when they help most.
#ifndef CLI_PROFILING_H
#define CLI_PROFILING_H

#include "frame/command.h"

#define CLI_MEMORY_PROFILE_OPTION(owner)                  \
  CHL_OPTION(owner, memory_profile, "memory-profile", "", \
             "Write the allocations that were live at the peak to this file, as CSV")

// Runs the command, inside a range of its name.
CHL_MUST_USE chl_status cli_run_traced(const char *trace, const cli_command *command,
                                       const void *options, const cli_args *args);

typedef chl_status cli_work(const void *options, const cli_args *args);

CHL_MUST_USE chl_status cli_run_profiled(const char *memory_profile, cli_work *work,
                                         const void *options, const cli_args *args);

#endif
