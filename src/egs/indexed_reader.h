// Goes through tables by their indexes, and reads only the examples that are asked for.
//
// Each example gets a ticket: a short text that can go through a shuffler and a batcher in place of
// its key.
#ifndef CHL_EGS_INDEXED_READER_H
#define CHL_EGS_INDEXED_READER_H

#include "egs/merge.h"
#include "egs/table_index.h"

typedef struct chl_indexed_reader chl_indexed_reader;

// Borrows the specifiers, and makes any missing indexes in `folder`: see chl_index_folder_fill for
// `share`.
CHL_MUST_USE chl_status chl_indexed_reader_new(chl_indexed_reader **out, const char *folder,
                                               const char *const *rspecifiers, size_t count,
                                               double share);
void chl_indexed_reader_free(chl_indexed_reader *reader);

// Lends the next example's ticket until the next call, or returns CHL_END. On coming to a table
// with no examples it sets `*ticket` to NULL and `*empty_table` to the specifier.
CHL_MUST_USE chl_status chl_indexed_reader_next(const char **ticket, const char **empty_table,
                                                chl_indexed_reader *reader);

// Lends what the index says of a ticket's example.
const chl_example_place *chl_ticket_place(const chl_indexed_reader *reader, const char *ticket);

// Replaces a group whose keys are tickets with their examples and keys, lent until the next call.
CHL_MUST_USE chl_status chl_indexed_reader_load(chl_example_group *group,
                                                chl_indexed_reader *reader);

// Takes back tickets, whether or not they were loaded.
CHL_MUST_USE chl_status chl_indexed_reader_release(chl_indexed_reader *reader,
                                                   const chl_example_group *group);

#endif
