#include "commands/decode/decode_device.h"

#include "base/log.h"
#include "frame/profiling.h"
#include "frame/values.h"
#include "search/cuda/cuda_decoder.h"

enum { MAX_BATCH_BYTES = 512 << 20 };  // Of outputs, but for the last utterance's.

const chl_option cli_device_option_table[] = {
    CHL_OPTION(cli_device_options, device, "device", "cpu", "Where to search: cpu or cuda"),
    CHL_OPTION_IN(cli_device_options, batch_size, "batch-size", "2048", 1, 1000000,
                  "On a GPU, the most utterances to search together"),
    CHL_OPTION(cli_device_options, room, "room", "0",
               "On a GPU, the most hypotheses to try in a frame before narrowing the beam; 0 for "
               "a number that suits --max-active"),
    CHL_OPTION(cli_device_options, memory_limit, "memory-limit", "0",
               "On a GPU, the most workspace to use, searching fewer at once to keep to it; 0 for "
               "any"),
    CLI_MEMORY_PROFILE_OPTION(cli_device_options),
    {0},
};

chl_status cli_device_is_cuda(bool *out, const cli_device_options *options) {
  static const char *const names[] = {"cpu", "cuda"};
  int32_t choice;
  CHL_TRY(cli_find_choice(&choice, "device", options->device, names, CHL_COUNT(names)));
  *out = choice == 1;
  return CHL_OK;
}

chl_status cli_device_open(cli_device *out, const cli_device_options *options,
                           const chl_decoder *decoder, int32_t num_threads) {
  bool is_cuda;
  CHL_TRY(cli_device_is_cuda(&is_cuda, options));
  *out = (cli_device){.settings = {.size = sizeof out->settings,
                                   .type = CHL_FLOAT32,
                                   .columns = decoder->num_columns,
                                   .frame_stride = decoder->num_columns,
                                   .finish = true,
                                   .memory_limit = options->memory_limit,
                                   .num_threads = num_threads},
                      .batch_size = (size_t)options->batch_size};
  return is_cuda ? chl_cuda_decoder_new(&out->cuda, decoder, 0) : CHL_OK;
}

void cli_device_close(cli_device *device) {
  if (device->cuda != NULL && chl_gpu_enter(&device->cuda->gpu) == CHL_OK) {
    chl_gpu_buffer_clear(&device->outputs);
    chl_gpu_buffer_clear(&device->workspace);
    chl_gpu_leave();
  }
  chl_cuda_decoder_free(device->cuda);
}

static size_t bytes_of(const cli_record *record) {
  return ((const chl_matrix *)record->input)->values.size * sizeof(float);
}

static bool has_space(void *context, const cli_record *last) {
  cli_device *device = context;
  device->bytes += bytes_of(last);
  return device->bytes < MAX_BATCH_BYTES;
}

static chl_status search_on_gpu(cli_device *device, chl_arena *arena, const cli_record *records,
                                size_t count) {
  const chl_gpu *gpu = &device->cuda->gpu;
  chl_search **searches = chl_arena_array(arena, chl_search *, count);
  const void **outputs = chl_arena_array(arena, const void *, count);
  int32_t *lengths = chl_arena_array(arena, int32_t, count);
  chl_search_batch batch = device->settings;
  batch.refusals = chl_arena_array(arena, const char *, count);
  CHL_TRY(arena->status);
  CHL_TRY(chl_gpu_reserve(&device->outputs, gpu, "search:outputs", device->bytes));
  char *next = device->outputs.data;
  for (size_t i = 0; i < count; next += bytes_of(&records[i++])) {
    const chl_matrix *matrix = records[i].input;
    searches[i] = ((cli_device_work *)records[i].work)->search;
    outputs[i] = next;
    lengths[i] = matrix->rows;
    CHL_TRY(chl_gpu_upload(next, matrix->values.data, bytes_of(&records[i]), NULL));
  }
  batch.count = (int32_t)count;
  batch.searches = searches;
  batch.outputs = outputs;
  batch.lengths = lengths;
  CHL_TRY(chl_cuda_decoder_workspace_size(&batch.workspace_size, device->cuda, &batch));
  CHL_TRY(chl_gpu_reserve(&device->workspace, gpu, "search:workspace", batch.workspace_size));
  batch.workspace = device->workspace.data;
  CHL_TRY(chl_cuda_decoder_feed(device->cuda, &batch));
  for (size_t i = 0; i < count; i++) {
    ((cli_device_work *)records[i].work)->refusal = batch.refusals[i];
  }
  return CHL_OK;
}

static chl_status search_batch(void *context, const cli_record *records, size_t count) {
  cli_device *device = context;
  if (count == 0) return CHL_OK;
  chl_arena arena = {0};
  const chl_status status =
      chl_on_gpu(&device->cuda->gpu, search_on_gpu(device, &arena, records, count));
  chl_arena_clear(&arena);
  device->bytes = 0;
  return status;
}

void cli_device_add_steps(cli_job *job, cli_device *device, cli_step *start) {
  if (device->cuda == NULL) return;
  job->prepare = start;
  job->batch = (cli_batch_step){search_batch, has_space, device, device->batch_size};
}

chl_status cli_device_search(const cli_device *device, cli_step *start, void *context,
                             const cli_record *record, const chl_matrix *outputs) {
  const cli_device_work *work = record->work;
  if (device->cuda != NULL) {
    return work->refusal == NULL ? CHL_OK : chl_fail(CHL_INVALID, "%s", work->refusal);
  }
  CHL_TRY(start(context, record));
  CHL_TRY(chl_search_feed(work->search, outputs->values.data, outputs->rows, outputs->cols,
                          (size_t)outputs->cols));
  return chl_search_finish(work->search);
}

void cli_warn_if_narrowed(const chl_hypothesis *best, const char *rspecifier, const char *key) {
  if (!best->is_narrowed) return;
  chl_warn("%s: key %s: the search outgrew its room, and narrowed its beam; see --room", rspecifier,
           key);
}
