#include "fst/weight.h"

// Makes the symbols added since the last string into a new one.
static chl_status end_string(int32_t *id, chl_strings *strings) {
  if (strings->ends.size == INT32_MAX) return chl_fail(CHL_LIMIT, "the graph has too many strings");
  CHL_TRY(chl_vec_push(&strings->ends, strings->symbols.size));
  *id = (int32_t)strings->ends.size;
  return CHL_OK;
}

chl_status chl_strings_close(int32_t *id, chl_strings *strings) {
  const size_t begin = strings->ends.size == 0 ? 0 : strings->ends.data[strings->ends.size - 1];
  *id = 0;
  if (strings->symbols.size == begin) return CHL_OK;
  const chl_status status = end_string(id, strings);
  if (status != CHL_OK) strings->symbols.size = begin;
  return status;
}

chl_status chl_strings_add(int32_t *id, chl_strings *strings, chl_span string) {
  *id = 0;
  if (string.size == 0) return CHL_OK;
  CHL_TRY(chl_vec_append(&strings->symbols, string.data, string.size));
  return chl_strings_close(id, strings);
}

chl_status chl_strings_copy(chl_strings *out, const chl_strings *strings) {
  out->symbols.size = out->ends.size = 0;
  if (strings->ends.size == 0) return CHL_OK;
  CHL_TRY(chl_vec_assign(&out->symbols, strings->symbols.data, strings->symbols.size));
  const chl_status status = chl_vec_assign(&out->ends, strings->ends.data, strings->ends.size);
  if (status != CHL_OK) out->symbols.size = 0;
  return status;
}

void chl_strings_clear(chl_strings *strings) {
  chl_vec_clear(&strings->symbols);
  chl_vec_clear(&strings->ends);
}

int chl_span_compare(chl_span a, chl_span b) {
  if (a.size != b.size) return a.size < b.size ? -1 : 1;
  for (size_t i = 0; i < a.size; i++) {
    if (a.data[i] != b.data[i]) return a.data[i] > b.data[i] ? -1 : 1;
  }
  return 0;
}

static chl_status join_strings(int32_t *id, chl_strings *strings, int32_t first, int32_t second) {
  chl_ints *symbols = &strings->symbols;
  const size_t size = chl_strings_get(strings, first).size + chl_strings_get(strings, second).size;
  CHL_TRY(chl_vec_reserve(symbols, symbols->size + size));
  const chl_span parts[] = {chl_strings_get(strings, first), chl_strings_get(strings, second)};
  for (int i = 0; i < 2; i++) {
    for (size_t j = 0; j < parts[i].size; j++) symbols->data[symbols->size++] = parts[i].data[j];
  }
  return chl_strings_close(id, strings);
}

chl_status chl_weight_times(chl_weight *out, chl_strings *strings, chl_weight a, chl_weight b) {
  *out = chl_costs_times(a, b);
  if (chl_weight_is_zero(*out)) {
    *out = CHL_WEIGHT_ZERO;
  } else if (a.string == 0 || b.string == 0) {
    out->string = a.string + b.string;
  } else {
    return join_strings(&out->string, strings, a.string, b.string);
  }
  return CHL_OK;
}
