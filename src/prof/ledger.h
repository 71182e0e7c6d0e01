// The memory ledger: who holds which bytes of which device, and who did at each device's peak.
//
// Blocks are real allocations. They are few and slow to make, so they are always recorded: an
// out-of-memory report, or a profile started late, still knows them. Parts are pieces of a
// workspace for the length of a call, and are recorded only while a profile or trace runs.
// Every function is thread-safe.
#ifndef CHL_PROF_LEDGER_H
#define CHL_PROF_LEDGER_H

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "chainlat/profile.h"

// `name` is "scope:name", as in "denominator:alpha". It is copied, after the thread's open scopes.
typedef struct {
  const char *name;
  int32_t device;  // A CUDA ordinal or CHL_DEVICE_CPU.
  const void *address;
  uint64_t requested, actual;
  uint32_t flags;  // CHL_MEMORY_*.
} chl_allocation;

// Replaces any block at the same address. Remove a block before freeing it.
CHL_MUST_USE chl_status chl_ledger_add_block(const chl_allocation *block);
void chl_ledger_remove_block(int32_t device, const void *address);

// See chl_memory_set_pool. The address is not used.
CHL_MUST_USE chl_status chl_ledger_set_pool(const chl_allocation *pool);

// Host memory that is recorded as a block; otherwise as chl_alloc_aligned, with alignment 64.
void *chl_ledger_alloc(const char *name, size_t count, size_t size);
void chl_ledger_free(void *block);

// Records `size` bytes of a workspace, if anything is watching. Their bytes are taken off the row
// of the block or pool that holds them. Parts must not overlap. A failure to record is reported
// when the profile is written.
void chl_ledger_add_part(const char *name, int32_t device, const void *address, size_t size);
// Removes every part that starts within the `size` bytes of `workspace`.
void chl_ledger_remove_parts(int32_t device, const void *workspace, size_t size);

// Whether parts are being recorded, for callers that must do work to list them.
bool chl_ledger_is_watched(void);

// The bytes that are held on a device now.
uint64_t chl_ledger_total(int32_t device);

// After an allocation has failed: puts its name before the error message, and the device's largest
// holders after it.
void chl_ledger_explain_shortage(const char *name, int32_t device);

#endif
