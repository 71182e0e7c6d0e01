// A file ends with a marker until it is closed, so that what a killed process leaves cannot pass
// for a finished file. The marker is neither a key nor text, so Kaldi's readers fail on it too. The
// records before it are whole.
//
// Writing under another name and renaming would do the same, but would break links, permissions,
// redirected output and the reading of an archive by offset while it grows.
#ifndef CHL_IO_UNFINISHED_H
#define CHL_IO_UNFINISHED_H

#include <stddef.h>

#include "base/error.h"

// Writes the marker `ahead` bytes past the position of `fd`, which stays. Call it before writing
// those bytes. A failure, such as a full disk, is left for the writing to report.
void chl_mark_unfinished(int fd, size_t ahead);

// Drops a file's contents. Its position must be 0. The marker is then all that it holds.
CHL_MUST_USE chl_status chl_restart_unfinished(int fd);

// Ends the file at its position.
CHL_MUST_USE chl_status chl_mark_finished(int fd);

// Lends the marker itself.
const char *chl_unfinished_marker(size_t *size);

// The size of the marker if `bytes` end with it, and otherwise 0.
size_t chl_unfinished_suffix(const uint8_t *bytes, size_t size);

#endif
