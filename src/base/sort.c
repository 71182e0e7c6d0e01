#include "base/sort.h"

#include <stdlib.h>

#include "base/macros.h"

static int compare_ints(const void *left, const void *right) {
  const int32_t a = *(const int32_t *)left, b = *(const int32_t *)right;
  return (a > b) - (a < b);
}

void chl_sort_ints(int32_t *values, size_t count) {
  size_t sorted = 1;
  while (sorted < count && values[sorted - 1] <= values[sorted]) sorted++;
  if (sorted < count) qsort(values, count, sizeof *values, compare_ints);
}

bool chl_sorted_ints_contain(const int32_t *values, size_t count, int32_t value) {
  if (count == 0) return false;
  for (; count > 1; count -= count / 2) values += values[count / 2] <= value ? count / 2 : 0;
  return *values == value;
}

void chl_reverse_ints(int32_t *values, size_t count) {
  for (size_t i = 0; i < count / 2; i++) CHL_SWAP(values[i], values[count - 1 - i]);
}
