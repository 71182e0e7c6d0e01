#include "gpu/memory.h"

#include "base/macros.h"
#include "base/number.h"
#include "prof/ledger.h"

enum { SMALL_STEP = 512, HOST_PAGE = 4096, DEVICE_PAGE = 2 << 20 };

// The driver does not say what a block really takes. It gives large ones whole pages, and packs
// small ones into a shared page.
static size_t size_taken(int32_t device, size_t size) {
  const size_t device_step = size > DEVICE_PAGE / 2 ? DEVICE_PAGE : SMALL_STEP;
  const size_t step = device == CHL_DEVICE_CPU ? HOST_PAGE : device_step;
  return CHL_ROUND_UP(size, step);
}

static chl_status report_shortage(const char *name, int32_t device, size_t size) {
  char asked[CHL_NUMBER_SIZE], left[CHL_NUMBER_SIZE], all[CHL_NUMBER_SIZE];
  size_t free_bytes, total_bytes;
  chl_format_size(asked, size);
  if (device == CHL_DEVICE_CPU) {
    chl_set_error("out of pinned host memory: asked for %s", asked);
  } else if (chl_gpu_memory_info(&free_bytes, &total_bytes) == CHL_OK) {
    chl_set_error("out of memory on GPU %d: asked for %s, with %s free of %s", device, asked,
                  chl_format_size(left, free_bytes), chl_format_size(all, total_bytes));
  } else {
    chl_set_error("out of memory on GPU %d: asked for %s", device, asked);
  }
  chl_ledger_explain_shortage(name, device);
  return CHL_NOMEM;
}

static chl_status allocate(chl_gpu_buffer *out, const char *name, int32_t device, size_t size) {
  void *data = NULL;
  const chl_status status = device == CHL_DEVICE_CPU ? CHL_CU(cuMemAllocHost_v2, &data, size)
                                                     : CHL_CU(cuMemAlloc_v2, &data, size);
  if (status == CHL_NOMEM) return report_shortage(name, device, size);
  CHL_TRY(chl_context(status, "%s", name));
  *out = (chl_gpu_buffer){data, size, device};
  return CHL_OK;
}

static chl_status reserve(chl_gpu_buffer *buffer, const char *name, int32_t device, size_t size) {
  const bool reused = buffer->data != NULL && buffer->device == device && size <= buffer->capacity;
  if (!reused) {
    chl_gpu_buffer_clear(buffer);
    CHL_TRY(allocate(buffer, name, device, CHL_MAX(size, 1)));  // The driver refuses zero bytes.
  }
  const chl_allocation block = {
      .name = name,
      .device = device,
      .address = buffer->data,
      .requested = size,
      .actual = size_taken(device, buffer->capacity),
      .flags = reused ? CHL_MEMORY_REUSED : 0,
  };
  const chl_status status = chl_ledger_add_block(&block);
  if (status != CHL_OK) chl_gpu_buffer_clear(buffer);
  return status;
}

chl_status chl_gpu_reserve(chl_gpu_buffer *buffer, const chl_gpu *gpu, const char *name,
                           size_t size) {
  return reserve(buffer, name, gpu->ordinal, size);
}

chl_status chl_gpu_reserve_pinned(chl_gpu_buffer *buffer, const char *name, size_t size) {
  return reserve(buffer, name, CHL_DEVICE_CPU, size);
}

void chl_gpu_buffer_clear(chl_gpu_buffer *buffer) {
  if (buffer->data != NULL) {
    chl_ledger_remove_block(buffer->device, buffer->data);
    chl_cu.cuCtxSynchronize();  // Freeing may wait for queued work, but does not promise to.
    if (buffer->device == CHL_DEVICE_CPU) {
      chl_cu.cuMemFreeHost(buffer->data);
    } else {
      chl_cu.cuMemFree_v2(buffer->data);
    }
  }
  *buffer = (chl_gpu_buffer){0};
}

chl_status chl_gpu_memory_info(size_t *free_bytes, size_t *total_bytes) {
  return CHL_CU(cuMemGetInfo_v2, free_bytes, total_bytes);
}

chl_status chl_gpu_upload(void *to, const void *from, size_t size, chl_gpu_stream stream) {
  return size == 0 ? CHL_OK : CHL_CU(cuMemcpyHtoDAsync_v2, to, from, size, stream);
}

chl_status chl_gpu_download(void *to, const void *from, size_t size, chl_gpu_stream stream) {
  return size == 0 ? CHL_OK : CHL_CU(cuMemcpyDtoHAsync_v2, to, from, size, stream);
}

chl_status chl_gpu_fill(void *to, uint8_t byte, size_t size, chl_gpu_stream stream) {
  return size == 0 ? CHL_OK : CHL_CU(cuMemsetD8Async, to, byte, size, stream);
}
