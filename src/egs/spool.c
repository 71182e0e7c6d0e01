#include "egs/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *temporary_folder(void) {
  const char *folder = getenv("TMPDIR");
  return folder == NULL || folder[0] == '\0' ? "/tmp" : folder;
}

static chl_status fail(const char *action, int error) {
  return chl_fail(CHL_IO, "cannot %s a temporary file in %s (TMPDIR chooses the folder): %s",
                  action, temporary_folder(), strerror(error));
}

static int open_nameless(const char *folder) {
#ifdef O_TMPFILE
  const int nameless = open(folder, O_TMPFILE | O_RDWR | O_EXCL | O_CLOEXEC, 0600);
  if (nameless >= 0) return nameless;
#endif
  // Where the file system cannot do that, the file loses its name before it gets any data.
  char path[PATH_MAX];
  if (snprintf(path, sizeof path, "%s/chainlat-XXXXXX", folder) >= (int)sizeof path) {
    errno = ENAMETOOLONG;
    return -1;
  }
  const int descriptor = mkostemp(path, O_CLOEXEC);
  if (descriptor >= 0) unlink(path);
  return descriptor;
}

chl_status chl_spool_append(chl_spool *spool, const uint8_t *bytes, size_t size) {
  if (!spool->is_open) {
    spool->descriptor = open_nameless(temporary_folder());
    if (spool->descriptor < 0) return fail("make", errno);
    spool->is_open = true;
  }
  for (size_t done = 0; done < size;) {
    const ssize_t count =
        pwrite(spool->descriptor, bytes + done, size - done, (off_t)(spool->size + done));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return fail("write", count < 0 ? errno : ENOSPC);
    done += (size_t)count;
  }
  spool->size += size;
  return CHL_OK;
}

chl_status chl_spool_read(uint8_t *bytes, const chl_spool *spool, uint64_t offset, size_t size) {
  while (size > 0) {
    const ssize_t count = pread(spool->descriptor, bytes, size, (off_t)offset);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return fail("read", count < 0 ? errno : EIO);
    bytes += count;
    offset += (uint64_t)count;
    size -= (size_t)count;
  }
  return CHL_OK;
}

void chl_spool_clear(chl_spool *spool) {
  if (spool->is_open) close(spool->descriptor);
  *spool = (chl_spool){0};
}
