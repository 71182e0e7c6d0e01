// The two commands of forced alignment, for the table in forced_commands.c.
#ifndef CLI_FORCED_COMMANDS_H
#define CLI_FORCED_COMMANDS_H

#include "align/compiled.h"
#include "chainlat/align.h"
#include "commands/decode/unit_options.h"
#include "frame/command.h"

typedef struct {
  cli_unit_options units;
  chl_align_options align;
  chl_alignment_style style;
  const char *format, *output_dir, *mismatches, *report, *segments, *segment_text;
  int32_t num_threads;
} cli_align_options;

typedef struct {
  chl_compiled_options search;
  bool binary;
  int32_t num_threads;
} cli_compiled_options;

chl_status cli_align(const void *options, const cli_args *args);
chl_status cli_align_compiled(const void *options, const cli_args *args);

#endif
