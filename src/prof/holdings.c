#include "prof/holdings.h"

#include "base/macros.h"
#include "chainlat/profile.h"

static bool starts_within(const chl_holding *record, uintptr_t address, uint64_t size) {
  return record->address >= address && record->address - address < size;
}

static void take_off(chl_holding *outer, const chl_holding *inner) {
  outer->requested -= CHL_MIN(outer->requested, inner->actual);
  outer->actual -= CHL_MIN(outer->actual, inner->actual);
}

static bool lies_in_a_block(const chl_holdings *holdings, const chl_holding *part) {
  for (size_t i = 0; i < holdings->blocks.size; i++) {
    const chl_holding *block = &holdings->blocks.data[i];
    if (starts_within(part, block->address, block->actual)) return true;
  }
  return false;
}

static chl_holding rest_of_block(const chl_holdings *holdings, const chl_holding *block) {
  chl_holding rest = *block;
  for (size_t i = 0; i < holdings->parts.size; i++) {
    const chl_holding *part = &holdings->parts.data[i];
    if (starts_within(part, block->address, block->actual)) take_off(&rest, part);
  }
  return rest;
}

void chl_holdings_visit(const chl_holdings *holdings, chl_row_visitor *visit, void *context) {
  chl_holding rest_of_pool = holdings->pool;
  for (size_t i = 0; i < holdings->blocks.size; i++) {
    const chl_holding *block = &holdings->blocks.data[i];
    if (block->flags & CHL_MEMORY_POOLED) take_off(&rest_of_pool, block);
    const chl_holding rest = rest_of_block(holdings, block);
    if (rest.actual > 0) visit(context, &rest);
  }
  for (size_t i = 0; i < holdings->parts.size; i++) {
    const chl_holding *part = &holdings->parts.data[i];
    if (!lies_in_a_block(holdings, part)) take_off(&rest_of_pool, part);
    visit(context, part);
  }
  if (rest_of_pool.actual > 0) visit(context, &rest_of_pool);
}

static void add_actual(void *total, const chl_holding *row) { *(uint64_t *)total += row->actual; }

static uint64_t sum_of_actual(const chl_holding_list *list) {
  uint64_t sum = 0;
  for (size_t i = 0; i < list->size; i++) sum += list->data[i].actual;
  return sum;
}

chl_holdings_sums chl_holdings_sum(const chl_holdings *holdings) {
  chl_holdings_sums sums = {.in_parts = sum_of_actual(&holdings->parts)};
  sums.named = sums.in_parts + sum_of_actual(&holdings->blocks);
  chl_holdings_visit(holdings, add_actual, &sums.total);
  return sums;
}

bool chl_holding_list_has(const chl_holding_list *list, uintptr_t address, size_t size) {
  for (size_t i = 0; i < list->size; i++) {
    if (starts_within(&list->data[i], address, size)) return true;
  }
  return false;
}

void chl_holding_list_remove(chl_holding_list *list, uintptr_t address, size_t size) {
  size_t kept = 0;
  for (size_t i = 0; i < list->size; i++) {
    if (starts_within(&list->data[i], address, size)) {
      chl_free(list->data[i].name);
    } else {
      list->data[kept++] = list->data[i];
    }
  }
  list->size = kept;
}

void chl_holding_list_clear(chl_holding_list *list) {
  for (size_t i = 0; i < list->size; i++) chl_free(list->data[i].name);
  chl_vec_clear(list);
}
