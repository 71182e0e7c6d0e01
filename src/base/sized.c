#include "base/sized.h"

#include <string.h>

#include "base/macros.h"

enum { MAX_SIZE = 4096 };

chl_status chl_copy_sized(void *out, size_t size, const void *given, size_t least,
                          const char *name) {
  if (given == NULL) return chl_fail(CHL_INVALID, "the %s is NULL", name);
  uint32_t given_size;
  memcpy(&given_size, given, sizeof given_size);
  if (given_size < least || given_size > MAX_SIZE) {
    return chl_fail(CHL_INVALID, "set the size field of %s to its sizeof, not %u", name,
                    given_size);
  }
  for (size_t i = size; i < given_size; i++) {
    if (((const unsigned char *)given)[i] != 0) {
      return chl_fail(CHL_UNSUPPORTED, "%s uses a field that chainlat %s lacks", name,
                      chl_version());
    }
  }
  memset(out, 0, size);
  memcpy(out, given, CHL_MIN(size, given_size));
  return CHL_OK;
}
