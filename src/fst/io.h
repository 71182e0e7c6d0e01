// Graphs in files: OpenFst's binary formats and Kaldi's text form.
//
// Readers check every state number. They replace `fst`, and leave it empty on failure. Writers add
// to the output's buffer and leave failures in its status.
#ifndef CHL_FST_IO_H
#define CHL_FST_IO_H

#include "fst/fst.h"
#include "io/codec.h"
#include "io/symbols.h"

typedef enum { CHL_LAYOUT_VECTOR, CHL_LAYOUT_CONST, CHL_LAYOUT_COMPACT_ACCEPTOR } chl_fst_layout;

// Reads a `vector`, `const` or compact-acceptor graph, whose arc type sets `fst->kind`. Symbol
// tables are skipped.
CHL_MUST_USE chl_status chl_read_fst_binary(chl_fst *fst, chl_input *in);
// Writes the `vector` format with the arc type of `fst->kind`.
void chl_write_fst_binary(chl_output *out, const chl_fst *fst);
// `fst` must be a tropical acceptor.
void chl_write_fst_compact_acceptor(chl_output *out, const chl_fst *fst);
// Writes a large tropical graph as a whole file, in the `vector` or `const` layout, without holding
// its bytes in memory. `symbols`, which may be NULL, is stored as the table of both sides.
CHL_MUST_USE chl_status chl_write_fst_file(const char *wxfilename, const chl_fst *fst,
                                           chl_fst_layout layout, const chl_symbols *symbols,
                                           uint32_t flags);

// Kaldi's text form: the rest of the current line, which must be blank, a line for each arc and
// final state, and a blank line. Given either kind of lattice, the reader takes both, and sets
// `fst->kind` to the one it found, or to `kind` if the text fits both.
CHL_MUST_USE chl_status chl_read_fst_text(chl_fst *fst, chl_input *in, chl_fst_kind kind);
// The same lines as a whole file, such as OpenFst's fstprint writes. Blank lines mean nothing.
CHL_MUST_USE chl_status chl_read_fst_text_file(chl_fst *fst, chl_input *in, chl_fst_kind kind);
void chl_write_fst_text(chl_output *out, const chl_fst *fst, int digits);

// A graph inside an object, in the mode of the stream. Any binary format is read, but its arcs must
// be tropical if `kind` is, and otherwise those of either kind of lattice.
CHL_MUST_USE chl_status chl_read_fst(chl_fst *fst, chl_input *in, chl_fst_kind kind);
void chl_write_fst(chl_output *out, const chl_fst *fst);

// As chl_read_fst, for a table's record or a whole file, whose first bytes tell the mode.
CHL_MUST_USE chl_status chl_read_fst_record(chl_fst *fst, chl_input *in, chl_fst_kind kind);
// As chl_write_fst, but costs in text get one digit fewer, as they do in Kaldi.
void chl_write_fst_record(chl_output *out, const chl_fst *fst);

// A tropical chl_fst, as a table's record or as a file such as den.fst.
extern const chl_codec chl_fst_codec;

#endif
