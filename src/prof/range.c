// The only file that includes NVTX, and it includes only version 3, which is all headers. Mixing it
// with version 2, or with CUB's own copy, in one file does not compile.
#include "prof/range.h"

#include "base/clock.h"
#include "prof/trace.h"

#ifdef CHL_HAVE_NVTX
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>

static nvtxDomainHandle_t domain;

static void create_domain(void) { domain = nvtxDomainCreateA("chainlat"); }

static void push_nvtx(const char *name) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, create_domain);
  const nvtxEventAttributes_t event = {
      .version = NVTX_VERSION,
      .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
      .messageType = NVTX_MESSAGE_TYPE_ASCII,
      .message.ascii = name,
  };
  nvtxDomainRangePushEx(domain, &event);
}

static void pop_nvtx(void) { nvtxDomainRangePop(domain); }

bool chl_have_nvtx(void) { return true; }
#else
static void push_nvtx(const char *name) { (void)name; }

static void pop_nvtx(void) {}

bool chl_have_nvtx(void) { return false; }
#endif

chl_range chl_range_begin(const char *name) {
  push_nvtx(name);
  return (chl_range){name, chl_trace_is_running() ? chl_seconds() : 0};
}

void chl_range_end(const chl_range *range) {
  if (range->start != 0) chl_trace_host_range(range->name, range->start, chl_seconds());
  pop_nvtx();
}
