// Sorted lists of integers.
#ifndef CHL_BASE_SORT_H
#define CHL_BASE_SORT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Into increasing order. Takes linear time if they are in order already.
void chl_sort_ints(int32_t *values, size_t count);

void chl_reverse_ints(int32_t *values, size_t count);

bool chl_sorted_ints_contain(const int32_t *values, size_t count, int32_t value);

#endif
