#include "io/unfinished.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static const char marker[] = "\0 <- unfinished: chainlat was still writing this file\n";
enum { MARKER_SIZE = sizeof marker - 1 };

static chl_status truncate_to(int fd, off_t size) {
  return size >= 0 && ftruncate(fd, size) == 0 ? CHL_OK : chl_fail(CHL_IO, "%s", strerror(errno));
}

void chl_mark_unfinished(int fd, size_t ahead) {
  const ssize_t ignored = pwrite(fd, marker, MARKER_SIZE, lseek(fd, 0, SEEK_CUR) + (off_t)ahead);
  (void)ignored;
}

chl_status chl_restart_unfinished(int fd) {
  return truncate_to(fd, pwrite(fd, marker, MARKER_SIZE, 0) == MARKER_SIZE ? MARKER_SIZE : 0);
}

chl_status chl_mark_finished(int fd) { return truncate_to(fd, lseek(fd, 0, SEEK_CUR)); }

const char *chl_unfinished_marker(size_t *size) {
  *size = MARKER_SIZE;
  return marker;
}

size_t chl_unfinished_suffix(const uint8_t *bytes, size_t size) {
  return size >= MARKER_SIZE && memcmp(bytes + size - MARKER_SIZE, marker, MARKER_SIZE) == 0
             ? MARKER_SIZE
             : 0;
}
