// Symbol tables such as words.txt: a symbol and its id on each line. A zeroed table is empty.
#ifndef CHL_IO_SYMBOLS_H
#define CHL_IO_SYMBOLS_H

#include "base/intern.h"
#include "base/origin.h"

// Entry i, in the order of the file, is key i of both tables. Ids need not be dense.
typedef struct {
  chl_intern names, ids;
  chl_origin origin;
} chl_symbols;

// Replaces the table. An empty file, a symbol with two ids or an id with two symbols is refused.
CHL_MUST_USE chl_status chl_symbols_read(chl_symbols *out, const char *rxfilename, uint32_t flags);
// After a failure for want of memory the table is fit only for clearing.
CHL_MUST_USE chl_status chl_symbols_add(chl_symbols *symbols, const char *name, int32_t id);
void chl_symbols_clear(chl_symbols *symbols);

// These return NULL and -1 for what is absent.
const char *chl_symbols_name(const chl_symbols *symbols, int32_t id);
int32_t chl_symbols_id(const chl_symbols *symbols, const char *name);

// The same as chl_symbols_name, but an absent word gives CHL_INVALID.
CHL_MUST_USE chl_status chl_symbols_require(const char **name, const chl_symbols *symbols,
                                            int32_t id);

static inline int32_t chl_symbols_count(const chl_symbols *table) {
  return chl_intern_count(&table->ids);
}

// The id of an entry below chl_symbols_count.
int32_t chl_symbols_id_at(const chl_symbols *symbols, int32_t entry);

#endif
