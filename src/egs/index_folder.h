// A folder of the indexes of some tables, which any number of processes fill and use at once.
#ifndef CHL_EGS_INDEX_FOLDER_H
#define CHL_EGS_INDEX_FOLDER_H

#include "egs/table_index.h"

typedef struct {
  chl_table_piece piece;
  const char *rspecifier;
  const char *index_path;
} chl_indexed_piece;

// A zeroed one is empty.
typedef struct {
  CHL_VEC(chl_indexed_piece) pieces;  // In the order of the tables.
  chl_arena arena;
} chl_index_folder;

// Makes the folder if need be, and lists the pieces of the tables. Borrows the specifiers.
CHL_MUST_USE chl_status chl_index_folder_open(chl_index_folder *folder, const char *path,
                                              const char *const *rspecifiers, size_t count);
void chl_index_folder_clear(chl_index_folder *folder);

// Makes the indexes that are missing. Processes that share the work each begin at another `share`,
// from 0 to 1, of the pieces, and so find most of the rest done when they come to them.
CHL_MUST_USE chl_status chl_index_folder_fill(const chl_index_folder *folder, double share);

// Replaces `out` with a piece's index, which is made again if it is damaged or out of date.
CHL_MUST_USE chl_status chl_load_piece_index(chl_table_index *out, const chl_indexed_piece *piece);

#endif
