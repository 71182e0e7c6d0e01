#include "table_checks.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

const char *fuzz_file(const uint8_t *bytes, size_t size) {
  static int fd = -1;
  static char path[32];
  if (fd < 0) {
    fd = memfd_create("fuzz", MFD_CLOEXEC);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
  }
  fuzz_expect(pwrite(fd, bytes, size, 0) == (ssize_t)size && ftruncate(fd, (off_t)size) == 0);
  return path;
}

void fuzz_check_object(const void *object, const chl_codec *codec) {
  void *copy = chl_alloc_zeroed(1, codec->size);
  for (int binary = 0; binary < 2; binary++) {
    chl_output first = {.binary = binary}, second = {.binary = binary};
    fuzz_expect(codec->write(&first, object) == CHL_OK);
    chl_input in;
    chl_input_open_memory(&in, first.buffer.data, first.buffer.size);
    fuzz_expect(chl_read_object(copy, codec, &in) == CHL_OK);
    if (binary) {
      fuzz_expect(in.next == in.end && codec->write(&second, copy) == CHL_OK);
      fuzz_expect(first.buffer.size == second.buffer.size &&
                  memcmp(first.buffer.data, second.buffer.data, first.buffer.size) == 0);
    }
    chl_vec_clear(&first.buffer);
    chl_vec_clear(&second.buffer);
  }
  codec->clear(copy);
  chl_free(copy);
}
