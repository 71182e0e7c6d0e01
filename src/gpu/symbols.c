#include "gpu/symbols.h"

#include <dlfcn.h>
#include <string.h>

chl_status chl_load_symbols(const char *library, const chl_symbol *symbols, size_t count) {
  void *handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
  if (handle == NULL) return chl_fail(CHL_UNSUPPORTED, "%s", dlerror());
  for (size_t i = 0; i < count; i++) {
    void *function = dlsym(handle, symbols[i].name);
    if (function == NULL && symbols[i].required) {
      return chl_fail(CHL_DEVICE, "%s lacks %s", library, symbols[i].name);
    }
    memcpy(symbols[i].slot, &function, sizeof function);
  }
  return CHL_OK;
}
