// While a device's holdings grow, they are their own peak. They are copied only when they are about
// to shrink, and the meter is read at that moment too: by then the driver has also allocated what
// it needs for the kernels that use the memory.
#include "prof/ledger.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/macros.h"
#include "base/number.h"
#include "prof/host_memory.h"
#include "prof/peak.h"
#include "prof/scope.h"
#include "prof/trace.h"

enum { HOST_ALIGNMENT = 64, HOLDERS_SHOWN = 4, MAX_DEVICE = 1023 };

typedef struct {
  chl_holdings live;
  chl_holdings_sums highest;
  bool at_peak;  // `live` is the highest so far, and `peak` is out of date.
  chl_peak peak;
} account;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool profiling;
static atomic_size_t num_parts;
static struct {
  CHL_VEC(account) accounts;  // The host's, then the GPUs' by ordinal.
  chl_process_meter *meter;
  bool lost_a_record;
} ledger;

static void take_mutex(void) { pthread_mutex_lock(&mutex); }

static void unlock(void) { pthread_mutex_unlock(&mutex); }

static void watch_forks(void) { pthread_atfork(take_mutex, unlock, unlock); }

static void lock(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, watch_forks);
  take_mutex();
}

static int32_t device_of(const account *books) {
  return (int32_t)(books - ledger.accounts.data) + CHL_DEVICE_CPU;
}

static account *find_account(int32_t device) {
  const int64_t index = (int64_t)device - CHL_DEVICE_CPU;
  return index >= 0 && (size_t)index < ledger.accounts.size ? &ledger.accounts.data[index] : NULL;
}

static chl_status open_account(account **out, int32_t device) {
  if (device < CHL_DEVICE_CPU || device > MAX_DEVICE) {
    return chl_fail(CHL_INVALID, "%d is not a device: give a CUDA ordinal, or -1 for the host",
                    device);
  }
  const size_t index = (size_t)(device - CHL_DEVICE_CPU);
  if (index >= ledger.accounts.size) CHL_TRY(chl_vec_resize_zeroed(&ledger.accounts, index + 1));
  *out = &ledger.accounts.data[index];
  return CHL_OK;
}

static void copy_row(void *context, const chl_holding *row) {
  chl_peak *peak = context;
  chl_holding copy = *row;
  copy.name = chl_copy_text(row->name, strlen(row->name));
  if (copy.name == NULL || chl_vec_push(&peak->rows, copy) != CHL_OK) {
    chl_free(copy.name);
    ledger.lost_a_record = true;
  }
  peak->total += row->actual;
}

static int compare_rows(const void *a, const void *b) {
  const chl_holding *first = a, *second = b;
  const int order = strcmp(first->name, second->name);
  return order != 0 ? order : (first->actual < second->actual) - (first->actual > second->actual);
}

static void clear_peak(chl_peak *peak) {
  chl_holding_list_clear(&peak->rows);
  *peak = (chl_peak){0};
}

// Memory is released on error paths too, so this keeps the thread's error message.
static void save_peak(account *books) {
  if (!books->at_peak) return;
  chl_failure pending = {0};
  chl_failure_keep(&pending, CHL_INVALID);
  chl_peak *peak = &books->peak;
  clear_peak(peak);
  chl_holdings_visit(&books->live, copy_row, peak);
  if (peak->rows.size > 0)
    qsort(peak->rows.data, peak->rows.size, sizeof(chl_holding), compare_rows);
  if (device_of(books) != CHL_DEVICE_CPU) {
    chl_failure_keep(&peak->uncharged, ledger.meter(&peak->charged, device_of(books)));
  }
  chl_set_error("%s", pending.message);
}

static void before_shrinking(account *books) {
  save_peak(books);
  books->at_peak = false;
}

// Of two moments with the same total, the peak is the one with more of the workspace in use.
static void after_change(account *books) {
  if (!chl_ledger_is_watched()) return;
  const chl_holdings_sums now = chl_holdings_sum(&books->live);
  const chl_holdings_sums *highest = &books->highest;
  chl_trace_memory(device_of(books), now.total, now.in_parts);
  if (profiling &&
      (now.total > highest->total || (now.total == highest->total && now.named > highest->named))) {
    books->highest = now;
    books->at_peak = true;
  }
}

typedef enum { BLOCK, PART, POOL } record_kind;

// Takes over the record's name if it succeeds.
static chl_status enter(record_kind kind, int32_t device, const chl_holding *record) {
  account *books;
  CHL_TRY(open_account(&books, device));
  chl_holdings *live = &books->live;
  if (kind == POOL) {
    if (record->actual < live->pool.actual) before_shrinking(books);
    chl_free(live->pool.name);
    live->pool = *record;
  } else if (kind == PART) {
    CHL_TRY(chl_vec_push(&live->parts, *record));
    num_parts++;
  } else {
    if (chl_holding_list_has(&live->blocks, record->address, 1)) {
      before_shrinking(books);
      chl_holding_list_remove(&live->blocks, record->address, 1);
    }
    CHL_TRY(chl_vec_push(&live->blocks, *record));
  }
  after_change(books);
  return CHL_OK;
}

static chl_status add(record_kind kind, const chl_allocation *allocation) {
  if (allocation->name == NULL || *allocation->name == '\0') {
    return chl_fail(CHL_INVALID, "an allocation needs a name");
  }
  if (allocation->requested > allocation->actual) {
    return chl_fail(CHL_INVALID, "%s: more bytes are in use than are held", allocation->name);
  }
  const chl_holding record = {chl_scoped_name(allocation->name), (uintptr_t)allocation->address,
                              allocation->requested, allocation->actual, allocation->flags};
  if (record.name == NULL) return CHL_NOMEM;
  lock();
  const chl_status status = enter(kind, allocation->device, &record);
  unlock();
  if (status != CHL_OK) chl_free(record.name);
  return status;
}

static void remove_within(record_kind kind, int32_t device, const void *address, size_t size) {
  lock();
  account *books = find_account(device);
  if (books != NULL) {
    chl_holding_list *list = kind == PART ? &books->live.parts : &books->live.blocks;
    if (chl_holding_list_has(list, (uintptr_t)address, size)) {
      const size_t size_before = list->size;
      before_shrinking(books);
      chl_holding_list_remove(list, (uintptr_t)address, size);
      if (kind == PART) num_parts -= size_before - list->size;
      after_change(books);
    }
  }
  unlock();
}

chl_status chl_ledger_add_block(const chl_allocation *block) { return add(BLOCK, block); }

void chl_ledger_remove_block(int32_t device, const void *address) {
  remove_within(BLOCK, device, address, 1);
}

chl_status chl_ledger_set_pool(const chl_allocation *pool) { return add(POOL, pool); }

static void explain_host_shortage(const char *name) {
  uint64_t free_bytes;
  char size[CHL_NUMBER_SIZE];
  if (chl_host_free_bytes(&free_bytes)) {
    chl_set_error("%s, with %s free on the host", chl_error_message(),
                  chl_format_size(size, free_bytes));
  }
  chl_ledger_explain_shortage(name, CHL_DEVICE_CPU);
}

void *chl_ledger_alloc(const char *name, size_t count, size_t size) {
  void *block = chl_alloc_aligned(count, size, HOST_ALIGNMENT);
  if (block == NULL) {
    explain_host_shortage(name);
    return NULL;
  }
  const uint64_t bytes = count * size;
  chl_host_prefer_huge_pages(block, bytes);
  const chl_allocation record = {
      name, CHL_DEVICE_CPU, block, bytes, CHL_ROUND_UP(bytes, HOST_ALIGNMENT), 0};
  if (chl_ledger_add_block(&record) == CHL_OK) return block;
  chl_free(block);
  return NULL;
}

void chl_ledger_free(void *block) {
  if (block == NULL) return;
  chl_ledger_remove_block(CHL_DEVICE_CPU, block);
  chl_free(block);
}

void chl_ledger_add_part(const char *name, int32_t device, const void *address, size_t size) {
  if (!chl_ledger_is_watched() || size == 0) return;
  const chl_allocation part = {name, device, address, size, size, CHL_MEMORY_REUSED};
  if (add(PART, &part) == CHL_OK) return;
  lock();
  ledger.lost_a_record = true;
  unlock();
}

void chl_ledger_remove_parts(int32_t device, const void *workspace, size_t size) {
  if (atomic_load_explicit(&num_parts, memory_order_relaxed) == 0) return;
  remove_within(PART, device, workspace, size);
}

bool chl_ledger_is_watched(void) {
  return atomic_load_explicit(&profiling, memory_order_relaxed) || chl_trace_is_running();
}

uint64_t chl_ledger_total(int32_t device) {
  lock();
  const account *books = find_account(device);
  const uint64_t total = books != NULL ? chl_holdings_sum(&books->live).total : 0;
  unlock();
  return total;
}

// `context` is the HOLDERS_SHOWN largest rows so far, in order.
static void keep_if_large(void *context, const chl_holding *row) {
  chl_holding *largest = context;
  chl_holding moving = *row;
  for (int i = 0; i < HOLDERS_SHOWN; i++) {
    if (moving.actual > largest[i].actual) CHL_SWAP(moving, largest[i]);
  }
}

void chl_ledger_explain_shortage(const char *name, int32_t device) {
  chl_holding largest[HOLDERS_SHOWN] = {0};
  char size[CHL_NUMBER_SIZE];
  chl_prefix_error("%s", name);
  lock();
  const account *books = find_account(device);
  if (books != NULL) chl_holdings_visit(&books->live, keep_if_large, largest);
  for (int i = 0; i < HOLDERS_SHOWN && largest[i].name != NULL; i++) {
    chl_set_error("%s%s %s (%s)", chl_error_message(), i == 0 ? "; largest holders:" : ",",
                  largest[i].name, chl_format_size(size, largest[i].actual));
  }
  unlock();
}

static void note_every_account(void) {
  for (size_t i = 0; i < ledger.accounts.size; i++) after_change(&ledger.accounts.data[i]);
}

void chl_ledger_trace_totals(void) {
  lock();
  note_every_account();
  unlock();
}

chl_status chl_ledger_start_profile(chl_process_meter *meter) {
  lock();
  const bool was_running = atomic_exchange(&profiling, true);
  if (!was_running) {
    ledger.meter = meter;
    ledger.lost_a_record = false;
    note_every_account();
  }
  unlock();
  return was_running ? chl_fail(CHL_INVALID, "a memory profile is already running") : CHL_OK;
}

void chl_ledger_stop_profile(void) {
  lock();
  profiling = false;
  for (size_t i = 0; i < ledger.accounts.size; i++) {
    account *books = &ledger.accounts.data[i];
    clear_peak(&books->peak);
    books->highest = (chl_holdings_sums){0};
    books->at_peak = false;
  }
  unlock();
}

static chl_status visit_peaks(chl_peak_visitor *visit, void *context) {
  if (!profiling) return chl_fail(CHL_INVALID, "no memory profile is running");
  for (size_t i = 0; i < ledger.accounts.size; i++) save_peak(&ledger.accounts.data[i]);
  if (ledger.lost_a_record) {
    return chl_fail(CHL_NOMEM, "the memory profile is incomplete: it ran out of memory itself");
  }
  for (size_t i = 0; i < ledger.accounts.size; i++) {
    const account *books = &ledger.accounts.data[i];
    if (books->peak.total > 0) visit(context, device_of(books), &books->peak);
  }
  return CHL_OK;
}

chl_status chl_ledger_visit_peaks(chl_peak_visitor *visit, void *context) {
  lock();
  const chl_status status = visit_peaks(visit, context);
  unlock();
  return status;
}
