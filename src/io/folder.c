#include "io/folder.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/input.h"
#include "io/output.h"

_Static_assert(sizeof(chl_path) > PATH_MAX + 1, "a cut path must not name a file");

chl_path chl_join_path(const char *folder, const char *name) {
  chl_path path;
  const size_t length = strlen(folder);
  const bool needs_slash = length > 0 && folder[length - 1] != '/';
  snprintf(path.text, sizeof path.text, "%s%s%s", folder, needs_slash ? "/" : "", name);
  return path;
}

bool chl_file_exists(const char *path) { return access(path, F_OK) == 0; }

bool chl_folder_has(const char *folder, const char *name) {
  const chl_path path = chl_join_path(folder, name);
  return chl_file_exists(path.text);
}

chl_status chl_make_folder(const char *path) {
  chl_path above = chl_join_path(path, "");
  for (char *at = above.text; *at != '\0'; at++) {
    if (*at != '/' || at == above.text) continue;
    *at = '\0';
    if (mkdir(above.text, 0777) != 0 && errno != EEXIST) {
      return chl_fail(CHL_IO, "%s: cannot make the folder: %s", above.text, strerror(errno));
    }
    *at = '/';
  }
  struct stat facts;
  if (stat(path, &facts) == 0 && S_ISDIR(facts.st_mode)) return CHL_OK;
  return chl_fail(CHL_IO, "\"%s\" is not a folder", path);
}

static chl_status copy_bytes(chl_output *out, chl_input *in) {
  for (size_t size; (size = chl_input_fill(in, 1)) > 0; in->next += size) {
    chl_output_write(out, in->next, size);
    CHL_TRY(chl_output_commit(out));
  }
  return CHL_OK;
}

chl_status chl_copy_file(const char *to, const char *from) {
  struct stat source, target;
  if (stat(from, &source) == 0 && stat(to, &target) == 0 && source.st_dev == target.st_dev &&
      source.st_ino == target.st_ino) {
    return CHL_OK;
  }
  chl_input in;
  CHL_TRY(chl_input_open(&in, from, 0));
  chl_output out;
  chl_status status = chl_output_open(&out, to, 0);
  if (status == CHL_OK) status = chl_output_close(&out, copy_bytes(&out, &in));
  return chl_input_close(&in, status);
}

chl_status chl_remove_file(const char *path) {
  if (unlink(path) == 0 || errno == ENOENT) return CHL_OK;
  return chl_fail(CHL_IO, "%s: cannot remove it: %s", path, strerror(errno));
}

chl_status chl_replace_file(const char *to, const char *from) {
  if (rename(from, to) == 0) return CHL_OK;
  return chl_fail(CHL_IO, "%s: cannot replace it: %s", to, strerror(errno));
}
