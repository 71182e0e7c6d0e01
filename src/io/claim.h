// The regular files that this process is reading and writing, so that no output destroys an input.
//
// Either may be opened first. An output is therefore emptied only when its first bytes are written,
// and until then an attempt to read it fails both the reader and the output.
#ifndef CHL_IO_CLAIM_H
#define CHL_IO_CLAIM_H

#include <stdbool.h>
#include <sys/stat.h>

#include "base/vec.h"

typedef struct {
  uint64_t device, inode;
} chl_file_id;

// A zeroed claim holds nothing. One that holds files must not move.
typedef struct chl_claim {
  CHL_VEC(chl_file_id) files;
  bool intact;     // An output that still has its old contents.
  bool contested;  // An intact output that a reader asked for.
  struct chl_claim *next, **link;
} chl_claim;

// These ignore devices and pipes. A claim holds any number of inputs, or one output.
CHL_MUST_USE chl_status chl_claim_input(chl_claim *claim, const struct stat *file);
CHL_MUST_USE chl_status chl_claim_output(chl_claim *claim, const struct stat *file);

// To be called before an output's old contents are dropped.
CHL_MUST_USE chl_status chl_claim_overwrite(chl_claim *claim);

void chl_claim_clear(chl_claim *claim);

// To be called on opening standard input.
CHL_MUST_USE chl_status chl_claim_standard_input(void);

// Stricter rules, for a program that runs one command; a library's caller may well rewrite a file
// that it has read. From now on an input stays claimed after it is closed, the file behind standard
// output cannot be read, and standard input, which is read ahead, can be opened only once.
void chl_claim_as_program(void);
// Goes back to the library's rules.
void chl_claim_as_library(void);

#endif
