// Records which regular files are being read and written, so that no output destroys an input.
//
// Either may be opened first. An output is therefore emptied only when its first bytes are written,
// and until then an attempt to read it fails both the reader and the output.
#ifndef CHL_IO_FILE_GUARD_H
#define CHL_IO_FILE_GUARD_H

#include <stdbool.h>
#include <sys/stat.h>

#include "base/vec.h"

typedef struct {
  uint64_t device, inode;
} chl_file_id;

// A zeroed guard holds nothing. One that holds files must not move.
typedef struct chl_file_guard {
  CHL_VEC(chl_file_id) files;
  bool intact;           // An output that still has its old contents.
  bool wanted_as_input;  // An intact output that a reader asked for.
  struct chl_file_guard *next, **link;
} chl_file_guard;

// These ignore devices and pipes. A guard holds any number of inputs, or one output.
CHL_MUST_USE chl_status chl_guard_input(chl_file_guard *guard, const struct stat *file);
CHL_MUST_USE chl_status chl_guard_output(chl_file_guard *guard, const struct stat *file);

// Call it before dropping an output's old contents. Fails if a reader has asked for them.
CHL_MUST_USE chl_status chl_guard_overwrite(chl_file_guard *guard);

void chl_file_guard_clear(chl_file_guard *guard);

// Call it on opening standard input.
CHL_MUST_USE chl_status chl_guard_standard_input(void);

// Stricter rules, for a program that runs one command; a library's caller may well rewrite a file
// that it has read. From now on an input stays guarded after it is closed, the file behind standard
// output cannot be read, and standard input, which is read ahead, can be opened only once.
void chl_guard_as_program(void);
// Goes back to the library's rules.
void chl_guard_as_library(void);

#endif
