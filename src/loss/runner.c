#include "loss/runner.h"

#include <string.h>

#include "base/tensor.h"
#include "gpu/stream.h"
#include "prof/host_memory.h"
#include "prof/ledger.h"

static const struct {
  const char *name;
  bool pinned;  // It is copied in every call.
} array_kinds[CHL_RUNNER_ARRAYS] = {
    [CHL_RUNNER_OUTPUTS] = {"minibatch:outputs", false},
    [CHL_RUNNER_DERIVATIVE] = {"minibatch:derivative", false},
    [CHL_RUNNER_XENT] = {"minibatch:xent_derivative", false},
    [CHL_RUNNER_PACKED] = {"numerator:graphs", true},
    [CHL_RUNNER_RESULTS] = {"minibatch:results", true},
    [CHL_RUNNER_WORKSPACE] = {"loss:workspace", false},
};

static bool on_gpu(const chl_runner *runner) { return runner->gpu.context != NULL; }

chl_status chl_runner_open(chl_runner *runner, const chl_fst *denominator, int32_t num_pdfs,
                           const chl_loss_config *config) {
  *runner = (chl_runner){.num_pdfs = num_pdfs, .call.size = sizeof runner->call};
  CHL_TRY(chl_loss_new(&runner->loss, denominator, num_pdfs, config));
  if (chl_loss_backend(runner->loss) != CHL_BACKEND_CUDA) return CHL_OK;
  chl_gpu_stream stream = NULL;
  chl_status status = chl_gpu_open(&runner->gpu, config->cuda_device);
  if (status == CHL_OK) status = chl_on_gpu(&runner->gpu, chl_gpu_stream_new(&stream));
  runner->call.stream = stream;
  if (status != CHL_OK) chl_runner_close(runner);
  return status;
}

void chl_runner_close(chl_runner *runner) {
  const bool entered = on_gpu(runner) && chl_gpu_enter(&runner->gpu) == CHL_OK;
  for (int i = 0; i < CHL_RUNNER_ARRAYS; i++) {
    chl_mirror *array = &runner->arrays[i];
    if (array->host != array->pinned.data) chl_ledger_free(array->host);
    if (!entered) continue;
    chl_gpu_buffer_clear(&array->pinned);
    chl_gpu_buffer_clear(&array->device);
  }
  if (entered) {
    chl_gpu_stream_free(runner->call.stream);
    chl_gpu_leave();
  }
  chl_loss_free(runner->loss);
  chl_gpu_close(&runner->gpu);
  *runner = (chl_runner){0};
}

static chl_status reserve_host(chl_runner *runner, int index) {
  chl_mirror *array = &runner->arrays[index];
  if (on_gpu(runner) && array_kinds[index].pinned) {
    const chl_status status =
        chl_gpu_reserve_pinned(&array->pinned, array_kinds[index].name, array->size);
    array->host = array->pinned.data;
    return status;
  }
  if (array->size <= array->host_capacity || (on_gpu(runner) && index == CHL_RUNNER_WORKSPACE)) {
    return CHL_OK;
  }
  chl_ledger_free(array->host);
  array->host = chl_ledger_alloc(array_kinds[index].name, array->size, 1);
  array->host_capacity = array->host != NULL ? array->size : 0;
  return array->host != NULL ? CHL_OK : CHL_NOMEM;
}

static chl_status reserve_all(chl_runner *runner) {
  for (int i = 0; on_gpu(runner) && i < CHL_RUNNER_ARRAYS; i++) {
    chl_mirror *array = &runner->arrays[i];
    if (array->size == 0) continue;
    CHL_TRY(chl_gpu_reserve(&array->device, &runner->gpu, array_kinds[i].name, array->size));
  }
  for (int i = 0; i < CHL_RUNNER_ARRAYS; i++) CHL_TRY(reserve_host(runner, i));
  return CHL_OK;
}

// Whether the first `sequences` of the minibatch would fit, taking them to be of average size.
static bool would_fit(const chl_runner *runner, int32_t sequences, double available) {
  chl_batch_shape shape = runner->call.shape;
  const double share = (double)sequences / shape.sequences;
  shape.sequences = sequences;
  shape.numerator_cells = (int64_t)(share * (double)shape.numerator_cells);
  size_t workspace;
  if (chl_loss_workspace_size(&workspace, runner->loss, &runner->options, &shape) != CHL_OK) {
    return false;
  }
  double needed = (double)workspace;
  for (int i = 0; i < CHL_RUNNER_WORKSPACE; i++) needed += share * (double)runner->arrays[i].size;
  return needed <= available;
}

// The memory that the back end's device could give to the arrays, if they started afresh.
static bool find_room(double *out, const chl_runner *runner) {
  // The driver gives memory in pages of this size, and keeps a few of them back.
  *out = -2.0 * CHL_RUNNER_ARRAYS * (2 << 20);
  for (int i = 0; i < CHL_RUNNER_ARRAYS; i++) {
    const chl_mirror *array = &runner->arrays[i];
    *out += (double)(on_gpu(runner) ? array->device.capacity : array->host_capacity);
  }
  size_t free_on_gpu = 0, total;
  uint64_t free_on_host = 0;
  const bool known = on_gpu(runner) ? chl_gpu_memory_info(&free_on_gpu, &total) == CHL_OK
                                    : chl_host_free_bytes(&free_on_host);
  *out += (double)(free_on_gpu + free_on_host);
  return known;
}

// Adds advice to the message of a failed allocation.
static chl_status advise(const chl_runner *runner) {
  chl_failure failure = {0};
  chl_failure_keep(&failure, CHL_NOMEM);
  const chl_batch_shape *shape = &runner->call.shape;
  double available;
  if (!find_room(&available, runner) || would_fit(runner, shape->sequences, available)) {
    return chl_failure_raise(&failure);
  }
  int32_t fits = 0, too_many = shape->sequences;
  while (too_many - fits > 1) {
    const int32_t middle = fits + (too_many - fits) / 2;
    *(would_fit(runner, middle, available) ? &fits : &too_many) = middle;
  }
  if (fits == 0) {
    return chl_fail(CHL_NOMEM, "%s; not even one sequence of %d frames would fit", failure.message,
                    shape->frames);
  }
  return chl_fail(
      CHL_NOMEM,
      "%s; at %d frames a minibatch size of %d would fit, not %d, or set a memory limit "
      "to trade time for workspace",
      failure.message, shape->frames, fits, shape->sequences);
}

static chl_status reserve(chl_runner *runner) {
  const chl_status status = reserve_all(runner);
  return status == CHL_NOMEM ? advise(runner) : status;
}

static void *address(const chl_runner *runner, int index) {
  const chl_mirror *array = &runner->arrays[index];
  return array->size == 0 ? NULL : on_gpu(runner) ? array->device.data : array->host;
}

static void describe_tensor(chl_tensor *host, chl_tensor *used, const chl_runner *runner, int index,
                            const chl_runner_layout *layout) {
  const chl_batch_shape *shape = &runner->call.shape;
  const int64_t row = runner->num_pdfs;
  *used = (chl_tensor){address(runner, index), layout->type,
                       layout->time_major ? row : row * shape->frames,
                       layout->time_major ? row * shape->sequences : row};
  *host = *used;
  if (used->data != NULL) host->data = runner->arrays[index].host;
}

chl_status chl_runner_prepare(chl_runner *runner, const chl_loss_options *options, chl_batch *batch,
                              const chl_runner_layout *layout) {
  chl_loss_call *call = &runner->call;
  chl_mirror *arrays = runner->arrays;
  const void *packed;
  CHL_TRY(chl_batch_pack(&packed, &arrays[CHL_RUNNER_PACKED].size, batch));
  runner->options = *options;
  call->shape = chl_batch_get_shape(batch);
  CHL_TRY(chl_loss_workspace_size(&call->workspace_size, runner->loss, options, &call->shape));
  size_t tensor_size;
  if (__builtin_mul_overflow((size_t)call->shape.sequences * (size_t)call->shape.frames,
                             (size_t)runner->num_pdfs * chl_element_size(layout->type),
                             &tensor_size)) {
    return chl_fail(CHL_NOMEM, "the minibatch is larger than any memory");
  }
  arrays[CHL_RUNNER_OUTPUTS].size = tensor_size;
  arrays[CHL_RUNNER_DERIVATIVE].size = layout->derivative ? tensor_size : 0;
  arrays[CHL_RUNNER_XENT].size = layout->xent_derivative ? tensor_size : 0;
  arrays[CHL_RUNNER_RESULTS].size = (size_t)call->shape.sequences * sizeof(chl_sequence_result);
  arrays[CHL_RUNNER_WORKSPACE].size = call->workspace_size;
  CHL_TRY(on_gpu(runner) ? chl_on_gpu(&runner->gpu, reserve(runner)) : reserve(runner));

  memcpy(arrays[CHL_RUNNER_PACKED].host, packed, arrays[CHL_RUNNER_PACKED].size);
  call->packed = address(runner, CHL_RUNNER_PACKED);
  call->results = address(runner, CHL_RUNNER_RESULTS);
  call->workspace = address(runner, CHL_RUNNER_WORKSPACE);
  runner->results = arrays[CHL_RUNNER_RESULTS].host;
  describe_tensor(&runner->outputs, &call->outputs, runner, CHL_RUNNER_OUTPUTS, layout);
  describe_tensor(&runner->derivative, &call->derivative, runner, CHL_RUNNER_DERIVATIVE, layout);
  describe_tensor(&runner->xent_derivative, &call->xent_derivative, runner, CHL_RUNNER_XENT,
                  layout);
  return CHL_OK;
}

static chl_status upload(const chl_runner *runner, int index) {
  const chl_mirror *array = &runner->arrays[index];
  return chl_gpu_upload(array->device.data, array->host, array->size, runner->call.stream);
}

static chl_status download(const chl_runner *runner, int index) {
  const chl_mirror *array = &runner->arrays[index];
  return chl_gpu_download(array->host, array->device.data, array->size, runner->call.stream);
}

static chl_status send_outputs(chl_runner *runner) {
  CHL_TRY(upload(runner, CHL_RUNNER_OUTPUTS));
  return chl_gpu_stream_finish(runner->call.stream);
}

static chl_status compute_on_gpu(chl_runner *runner) {
  CHL_TRY(upload(runner, CHL_RUNNER_PACKED));
  CHL_TRY(chl_loss_compute(runner->loss, &runner->options, &runner->call));
  CHL_TRY(download(runner, CHL_RUNNER_RESULTS));
  return chl_gpu_stream_finish(runner->call.stream);
}

static chl_status fetch_derivatives(chl_runner *runner) {
  CHL_TRY(download(runner, CHL_RUNNER_DERIVATIVE));
  CHL_TRY(download(runner, CHL_RUNNER_XENT));
  return chl_gpu_stream_finish(runner->call.stream);
}

chl_status chl_runner_send_outputs(chl_runner *runner) {
  return on_gpu(runner) ? chl_on_gpu(&runner->gpu, send_outputs(runner)) : CHL_OK;
}

chl_status chl_runner_compute(chl_runner *runner) {
  if (on_gpu(runner)) return chl_on_gpu(&runner->gpu, compute_on_gpu(runner));
  return chl_loss_compute(runner->loss, &runner->options, &runner->call);
}

chl_status chl_runner_fetch_derivatives(chl_runner *runner) {
  return on_gpu(runner) ? chl_on_gpu(&runner->gpu, fetch_derivatives(runner)) : CHL_OK;
}

chl_status chl_runner_run(chl_runner *runner) {
  CHL_TRY(chl_runner_send_outputs(runner));
  CHL_TRY(chl_runner_compute(runner));
  return chl_runner_fetch_derivatives(runner);
}
