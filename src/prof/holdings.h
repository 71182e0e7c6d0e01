// What is held on one device, and the arithmetic that counts each byte once. Records nest at most
// three deep: a part lies in a block, and a block or a part may lie in the pool.
#ifndef CHL_PROF_HOLDINGS_H
#define CHL_PROF_HOLDINGS_H

#include <stdbool.h>

#include "base/vec.h"

typedef struct {
  char *name;
  uintptr_t address;
  uint64_t requested, actual;
  uint32_t flags;  // CHL_MEMORY_*.
} chl_holding;

typedef CHL_VEC(chl_holding) chl_holding_list;

// It owns the names.
typedef struct {
  chl_holding_list blocks, parts;
  chl_holding pool;  // No name if there is none.
} chl_holdings;

// Visits each record, with the bytes of the records inside it taken off. Those that this leaves
// empty are passed over. The row and its name are lent for the visit.
typedef void chl_row_visitor(void *context, const chl_holding *row);
void chl_holdings_visit(const chl_holdings *holdings, chl_row_visitor *visit, void *context);

typedef struct {
  uint64_t total;     // Of the rows' actual sizes.
  uint64_t in_parts;  // Of those that are parts.
  uint64_t named;     // Of blocks and parts alike: more of it means a more detailed picture.
} chl_holdings_sums;

chl_holdings_sums chl_holdings_sum(const chl_holdings *holdings);

// Whether a record starts within `size` bytes from `address`, and removal of all that do.
bool chl_holding_list_has(const chl_holding_list *list, uintptr_t address, size_t size);
void chl_holding_list_remove(chl_holding_list *list, uintptr_t address, size_t size);

void chl_holding_list_clear(chl_holding_list *list);

#endif
