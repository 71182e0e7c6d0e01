// Jobs whose records are lattices, so `record->input` is a chl_fst. A lattice that a step refuses
// with CHL_INVALID or CHL_LIMIT gets a warning with its key and is skipped.
#ifndef CLI_LATTICE_JOB_H
#define CLI_LATTICE_JOB_H

#include "base/options.h"
#include "frame/records.h"
#include "lat/lattice_io.h"

// What becomes of an empty lattice, and of one with a NaN or infinite cost. Each gets a warning.
typedef enum { CLI_SKIP_UNUSABLE, CLI_KEEP_EMPTY, CLI_KEEP_UNUSABLE } cli_lattice_policy;

typedef struct {
  cli_job steps;  // A NULL codec means chl_compact_lattice_codec.
  cli_lattice_policy policy;
  // If given, each lattice is written here as the steps leave it.
  const char *wspecifier;
  const chl_codec *output_codec;  // NULL means chl_compact_lattice_codec.
} cli_lattice_job;

CHL_MUST_USE chl_status cli_run_lattice_job(cli_counts *counts, const cli_lattice_job *job);

// Fails unless a record was done, which is when Kaldi's lattice programs give exit status 1.
CHL_MUST_USE chl_status cli_require_done(const cli_counts *counts, const char *rspecifier);

// Both of the above, with a log line of the counts.
CHL_MUST_USE chl_status cli_run_and_report(cli_counts *counts, const cli_lattice_job *job);

// For commands that take no option but --num-threads.
typedef struct {
  int32_t num_threads;
} cli_thread_options;

extern const chl_option cli_thread_option_table[];

#endif
