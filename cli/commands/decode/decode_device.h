// Where the decoding commands search: on the CPU, or on a GPU in batches.
#ifndef CLI_DECODE_DEVICE_H
#define CLI_DECODE_DEVICE_H

#include "base/options.h"
#include "frame/records.h"
#include "gpu/memory.h"
#include "io/matrix.h"
#include "search/search.h"

typedef struct {
  const char *device, *memory_profile;
  int32_t batch_size, room;
  size_t memory_limit;
} cli_device_options;

extern const chl_option cli_device_option_table[];

// The `work` of each record begins with this.
typedef struct {
  chl_search *search;
  const char *refusal;
} cli_device_work;

// A zeroed one is the CPU.
typedef struct {
  chl_cuda_decoder *cuda;
  chl_search_batch settings;
  size_t batch_size, bytes;  // The latter are those of the outputs read for the next batch.
  chl_gpu_buffer outputs, workspace;
} cli_device;

// Whether the options ask for a GPU. Gives CHL_INVALID for an unknown device.
CHL_MUST_USE chl_status cli_device_is_cuda(bool *out, const cli_device_options *options);

// Close it even if this fails.
CHL_MUST_USE chl_status cli_device_open(cli_device *out, const cli_device_options *options,
                                        const chl_decoder *decoder, int32_t num_threads);
void cli_device_close(cli_device *device);

// On a GPU, makes a job over matrices search them in batches. `start` starts a record's search,
// and checks that its matrix has the right columns.
void cli_device_add_steps(cli_job *job, cli_device *device, cli_step *start);

// For the job's `transform`, which it leaves with a finished search. On the CPU it calls `start`
// and searches now; on a GPU the batch has done both.
CHL_MUST_USE chl_status cli_device_search(const cli_device *device, cli_step *start, void *context,
                                          const cli_record *record, const chl_matrix *outputs);

// Warns if the search outgrew its room.
void cli_warn_if_narrowed(const chl_hypothesis *best, const char *rspecifier, const char *key);

#endif
