// Small files for tests, in a folder that the group's set-up makes and enters.
#ifndef TESTS_SUPPORT_FILES_H
#define TESTS_SUPPORT_FILES_H

#include "base/vec.h"

// For cmocka_run_group_tests. The folder has a link "root" to the checkout.
int enter_scratch_folder(void **state);
int leave_scratch_folder(void **state);

void put_bytes(const char *path, const void *bytes, size_t size);
void put_text(const char *path, const char *text);
// The caller clears the result, which is followed by a zero.
chl_chars get_file(const char *path);

void assert_file_is(const char *path, const char *text);
void assert_same_files(const char *path, const char *other);

// Runs `work` with its first allocation failing, then its second, and so on until it succeeds.
void fail_each_allocation(chl_status (*work)(void));

#endif
