// What the fuzzers of tables, matrices, specifiers and options share.
#ifndef TESTS_FUZZ_TABLE_CHECKS_H
#define TESTS_FUZZ_TABLE_CHECKS_H

#include <stdlib.h>

#include "io/codec.h"

// The fuzzer's stack trace gives the line.
#define fuzz_expect(condition) ((condition) ? (void)0 : abort())

// Puts the bytes in a file that lies in memory, and lends its path. There is one such file.
const char *fuzz_file(const uint8_t *bytes, size_t size);

// Both forms of the object must be readable, and the binary one must come back the same.
void fuzz_check_object(const void *object, const chl_codec *codec);

#endif
