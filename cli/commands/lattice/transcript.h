// Sequences of word ids, as commands look them up and log them.
#ifndef CLI_TRANSCRIPT_H
#define CLI_TRANSCRIPT_H

#include "io/symbols.h"
#include "io/table.h"

// Copies a key's words from a table of integer vectors. If the key is absent, gives CHL_INVALID
// with a message that calls the words `role`.
CHL_MUST_USE chl_status cli_find_transcript(chl_ints *words, chl_lookup *table, const char *key,
                                            const char *role);

// Prints the key, `label` and the words as one line of standard error. Gives CHL_INVALID if
// `symbols` lacks a word.
CHL_MUST_USE chl_status cli_print_transcript(const char *key, const char *label,
                                             const chl_ints *words, const chl_symbols *symbols);

#endif
