#include "support/files.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/check.h"

static char root[PATH_MAX], folder[] = "/tmp/chainlat-test-XXXXXX";

int enter_scratch_folder(UNUSED_STATE) {
  if (getcwd(root, sizeof root) == NULL || mkdtemp(folder) == NULL || chdir(folder) != 0) return -1;
  return symlink(root, "root");
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place) {
  (void)info, (void)kind, (void)place;
  return remove(path);
}

int leave_scratch_folder(UNUSED_STATE) {
  return chdir(root) != 0 ? -1 : nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

void put_bytes(const char *path, const void *bytes, size_t size) {
  remove(path);  // Quicker than truncating, which some file systems follow with a flush.
  FILE *file = fopen(path, "wb");
  assert_non_null(file);
  assert_int_equal(fwrite(bytes, 1, size, file), size);
  assert_int_equal(fclose(file), 0);
}

void put_text(const char *path, const char *text) { put_bytes(path, text, strlen(text)); }

chl_chars get_file(const char *path) {
  FILE *file = fopen(path, "rb");
  assert_non_null(file);
  chl_chars text = {0};
  for (int c; (c = getc(file)) != EOF;) assert_ok(chl_vec_push(&text, (char)c));
  fclose(file);
  assert_ok(chl_vec_push(&text, '\0'));
  text.size--;
  return text;
}

void assert_file_is(const char *path, const char *text) {
  chl_chars found = get_file(path);
  assert_string_equal(found.data, text);
  assert_int_equal(found.size, strlen(text));
  chl_vec_clear(&found);
}

void assert_same_files(const char *path, const char *other) {
  chl_chars a = get_file(path), b = get_file(other);
  assert_int_equal(a.size, b.size);
  assert_memory_equal(a.data, b.data, a.size);
  chl_vec_clear(&a);
  chl_vec_clear(&b);
}

void fail_each_allocation(chl_status (*work)(void)) {
  for (long n = 1;; n++) {
    chl_alloc_fail_at(n);
    const chl_status status = work();
    if (chl_alloc_fail_at(0) > 0) {
      assert_ok(status);
      assert_true(n > 1);
      return;
    }
    assert_fails(status, CHL_NOMEM, "memory");
  }
}
