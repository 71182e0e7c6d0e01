// An NVTX tool, loaded through NVTX_INJECTION64_PATH as Nsight is. It appends "name{" for each push
// and "}" for each pop to the file NVTX_TOOL_LOG, and "?" for a range outside chainlat's domain.
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char our_domain;

static void note(nvtxDomainHandle_t domain, const char *name, char brace) {
  FILE *log = fopen(getenv("NVTX_TOOL_LOG"), "a");
  if (log == NULL) abort();
  fprintf(log, "%s%s%c", domain == (nvtxDomainHandle_t)&our_domain ? "" : "?", name, brace);
  fclose(log);
}

static nvtxDomainHandle_t create_domain(const char *name) {
  return strcmp(name, "chainlat") == 0 ? (nvtxDomainHandle_t)&our_domain : NULL;
}

static int push(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event) {
  const int readable = event->version == NVTX_VERSION && event->size == sizeof *event &&
                       event->messageType == NVTX_MESSAGE_TYPE_ASCII;
  note(domain, readable ? event->message.ascii : "?", '{');
  return 0;
}

static int pop(nvtxDomainHandle_t domain) {
  note(domain, "", '}');
  return 0;
}

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_export_table) {
  const NvtxExportTableCallbacks *callbacks = get_export_table(NVTX_ETID_CALLBACKS);
  NvtxFunctionTable slots;
  unsigned count;
  if (!callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &slots, &count)) return 0;
  *slots[NVTX_CBID_CORE2_DomainCreateA] = (NvtxFunctionPointer)create_domain;
  *slots[NVTX_CBID_CORE2_DomainRangePushEx] = (NvtxFunctionPointer)push;
  *slots[NVTX_CBID_CORE2_DomainRangePop] = (NvtxFunctionPointer)pop;
  return 1;
}
