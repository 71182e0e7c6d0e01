#include "prof/scope.h"

#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "chainlat/profile.h"
#include "prof/range.h"

typedef struct scope {
  struct scope *outer;
  chl_range range;
  char *path;  // "outer:inner"
} scope;

static _Thread_local scope *innermost;

static char *join(const char *path, const char *name) {
  if (path == NULL) return chl_copy_text(name, strlen(name));
  const size_t size = strlen(path) + strlen(name) + sizeof ":";
  char *joined = chl_alloc(size, 1);
  if (joined != NULL) snprintf(joined, size, "%s:%s", path, name);
  return joined;
}

char *chl_scoped_name(const char *name) {
  if (innermost != NULL) return join(innermost->path, name);
  return join(strchr(name, ':') == NULL ? "caller" : NULL, name);
}

chl_status chl_scope_open(const char *name) {
  if (name == NULL || *name == '\0') return chl_fail(CHL_INVALID, "a scope needs a name");
  char *path = join(innermost == NULL ? NULL : innermost->path, name);
  scope *opened = path == NULL ? NULL : chl_alloc(1, sizeof *opened);
  if (opened == NULL) {
    chl_free(path);
    return CHL_NOMEM;
  }
  const char *copied_name = path + strlen(path) - strlen(name);
  *opened = (scope){innermost, chl_range_begin(copied_name), path};
  innermost = opened;
  return CHL_OK;
}

void chl_scope_close(void) {
  scope *closed = innermost;
  if (closed == NULL) return;
  innermost = closed->outer;
  chl_range_end(&closed->range);
  chl_free(closed->path);
  chl_free(closed);
}
