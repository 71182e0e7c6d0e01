// Where time and memory go. One trace and one memory profile can run at a time, for the whole
// process. Every call here may be made from any thread.
#ifndef CHAINLAT_PROFILE_H
#define CHAINLAT_PROFILE_H

#include <stdint.h>

#include "chainlat/status.h"

#ifdef __cplusplus
extern "C" {
#endif

// Writes ranges, GPU times and memory over time to `path`, for Perfetto or chrome://tracing.
// Stopping waits for the timed GPU work, and reports any failure to write.
CHL_API CHL_MUST_USE chl_status chl_trace_start(const char *path);
CHL_API CHL_MUST_USE chl_status chl_trace_stop(void);

// Follows each device's peak. What the library allocated earlier, and still holds, counts too.
CHL_API CHL_MUST_USE chl_status chl_memory_profile_start(void);
CHL_API void chl_memory_profile_stop(void);

// Writes, as CSV, what was live at each device's peak since the running profile started. Where NVML
// cannot say what else the process holds on a GPU, the row has no number and a warning is logged.
CHL_API CHL_MUST_USE chl_status chl_memory_profile_write(const char *path);

// Opens a scope on the calling thread. It is a range in NVTX and in the trace, and allocations
// recorded inside it get "name:" in front of theirs. Scopes nest; close only those that opened.
CHL_API CHL_MUST_USE chl_status chl_scope_open(const char *name);
CHL_API void chl_scope_close(void);

// A device is a CUDA ordinal, or this.
enum { CHL_DEVICE_CPU = -1 };

enum {
  CHL_MEMORY_REUSED = 1,  // The allocator had the block already.
  CHL_MEMORY_POOLED = 2,  // It is among the bytes given to chl_memory_set_pool.
};

// Records an allocation of the caller's until chl_memory_forget, which should come before it is
// freed. Recording an address again replaces the record. If the block is passed to the loss as its
// workspace, the parts of the workspace are shown instead of those bytes, not on top of them.
CHL_API CHL_MUST_USE chl_status chl_memory_record(const char *name, int32_t device,
                                                  const void *address, uint64_t requested,
                                                  uint64_t actual, uint32_t flags);
CHL_API void chl_memory_forget(int32_t device, const void *address);

// States what a caching allocator, such as torch's, now holds on a device. A device has one pool;
// zero `reserved` bytes remove it. Its row shows what is left after CHL_MEMORY_POOLED records and
// after any workspace that lies in no recorded block, which is taken to come from the pool.
CHL_API CHL_MUST_USE chl_status chl_memory_set_pool(const char *name, int32_t device,
                                                    uint64_t in_use, uint64_t reserved);

#ifdef __cplusplus
}
#endif

#endif
