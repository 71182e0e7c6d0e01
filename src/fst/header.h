// The header of OpenFst's binary files, for the readers and writers in this folder. Like Kaldi, we
// read and write numbers as a little-endian machine stores them.
#ifndef CHL_FST_HEADER_H
#define CHL_FST_HEADER_H

#include "fst/io.h"

typedef struct {
  chl_fst_layout layout;
  chl_fst_kind kind;
  bool double_costs;
  bool aligned;  // Each array begins at a multiple of 16 bytes.
  int32_t start;
  int32_t num_states;  // -1 if they last until the stream ends.
  int64_t num_arcs;    // Not set in the vector layout.
} chl_fst_header;

// Also skips the symbol tables that follow.
CHL_MUST_USE chl_status chl_read_fst_header(chl_fst_header *header, chl_input *in);
// `symbols`, which may be NULL, follows as the table of both sides.
void chl_write_fst_header(chl_output *out, chl_fst_layout layout, const chl_fst *fst,
                          const chl_symbols *symbols);

#endif
