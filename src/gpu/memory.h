// Device memory and pinned host memory, recorded in the ledger.
#ifndef CHL_GPU_MEMORY_H
#define CHL_GPU_MEMORY_H

#include "gpu/device.h"

// A zeroed buffer is empty.
typedef struct {
  void *data;
  size_t capacity;
  int32_t device;  // CHL_DEVICE_CPU for pinned memory.
} chl_gpu_buffer;

// Gives the buffer at least `size` bytes, keeping its block if that is large enough and losing the
// contents if not. `name` is "scope:name". CHL_NOMEM comes with what was asked, what is free and
// the largest holders.
CHL_MUST_USE chl_status chl_gpu_reserve(chl_gpu_buffer *buffer, const chl_gpu *gpu,
                                        const char *name, size_t size);
CHL_MUST_USE chl_status chl_gpu_reserve_pinned(chl_gpu_buffer *buffer, const char *name,
                                               size_t size);
// Waits for the device's queued work, as does a reservation that needs a new block.
void chl_gpu_buffer_clear(chl_gpu_buffer *buffer);

CHL_MUST_USE chl_status chl_gpu_memory_info(size_t *free_bytes, size_t *total_bytes);

// These queue work on `stream`. A size of zero does nothing. Unless the host's memory is pinned,
// a download waits for the stream, and so may an upload of over 64 KB.
CHL_MUST_USE chl_status chl_gpu_upload(void *to, const void *from, size_t size,
                                       chl_gpu_stream stream);
CHL_MUST_USE chl_status chl_gpu_download(void *to, const void *from, size_t size,
                                         chl_gpu_stream stream);
CHL_MUST_USE chl_status chl_gpu_fill(void *to, uint8_t byte, size_t size, chl_gpu_stream stream);

#endif
