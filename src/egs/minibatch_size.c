#include "egs/minibatch_size.h"

#include <stdlib.h>

#include "base/macros.h"
#include "base/number.h"

static bool skip(const char **text, char c) {
  *text += strspn(*text, " \t");
  if (**text != c) return false;
  ++*text;
  return true;
}

static chl_status parse_number(int32_t *number, const char **text) {
  *text += strspn(*text, " \t");
  const size_t length = strspn(*text, "+-0123456789");
  if (!chl_parse_int32(number, *text, length)) {
    return **text == '\0' ? chl_fail(CHL_INVALID, "a number is missing at the end")
                          : chl_fail(CHL_INVALID, "expected a number at '%s'", *text);
  }
  *text += length;
  return CHL_OK;
}

static chl_status parse_ranges(chl_minibatch_sizes *sizes, const char **text,
                               int32_t example_size) {
  do {
    chl_size_range range = {.example_size = example_size};
    CHL_TRY(parse_number(&range.min, text));
    range.max = range.min;
    if (skip(text, ':')) CHL_TRY(parse_number(&range.max, text));
    if (range.min < 1) return chl_fail(CHL_INVALID, "sizes must be positive");
    if (range.min > range.max) {
      return chl_fail(CHL_INVALID, "the range %d:%d is empty", range.min, range.max);
    }
    CHL_TRY(chl_vec_push(&sizes->ranges, range));
  } while (skip(text, ','));
  return CHL_OK;
}

static chl_status parse_rule(chl_minibatch_sizes *sizes, const char **text) {
  int32_t example_size = 0;
  if (sizes->has_example_sizes) {
    CHL_TRY(parse_number(&example_size, text));
    if (!skip(text, '=')) {
      return chl_fail(CHL_INVALID, "each of several rules must begin with an example size and '='");
    }
  }
  for (size_t i = 0; i < sizes->ranges.size; i++) {
    if (sizes->ranges.data[i].example_size == example_size) {
      return chl_fail(CHL_INVALID, "example size %d has two rules", example_size);
    }
  }
  return parse_ranges(sizes, text, example_size);
}

static chl_status parse_rules(chl_minibatch_sizes *sizes, const char *text) {
  sizes->has_example_sizes = strpbrk(text, "=/") != NULL;
  do {
    CHL_TRY(parse_rule(sizes, &text));
  } while (skip(&text, '/'));
  return *text == '\0' ? CHL_OK : chl_fail(CHL_INVALID, "unexpected '%s'", text);
}

chl_status chl_parse_minibatch_sizes(chl_minibatch_sizes *sizes, const char *text) {
  return chl_context(parse_rules(sizes, text), "--minibatch-size=%s", text);
}

void chl_minibatch_sizes_clear(chl_minibatch_sizes *sizes) { chl_vec_clear(&sizes->ranges); }

size_t chl_largest_minibatch(const chl_minibatch_sizes *sizes, int64_t example_size,
                             size_t available) {
  const chl_size_range *begin = sizes->ranges.data, *end = begin + sizes->ranges.size;
  int32_t rule = begin->example_size;
  for (const chl_size_range *range = begin; range != end; range++) {
    if (llabs(range->example_size - example_size) < llabs(rule - example_size)) {
      rule = range->example_size;
    }
  }
  size_t largest = 0;
  for (const chl_size_range *range = begin; range != end; range++) {
    if (range->example_size != rule || (size_t)range->min > available) continue;
    const size_t size = CHL_MIN((size_t)range->max, available);
    largest = CHL_MAX(largest, size);
  }
  return largest;
}

void chl_suggest_minibatch_sizes(chl_output *out, const chl_minibatch_sizes *sizes) {
  for (size_t i = 0; i < sizes->ranges.size; i++) {
    const int32_t rule = sizes->ranges.data[i].example_size;
    if (i > 0 && rule == sizes->ranges.data[i - 1].example_size) continue;
    if (sizes->has_example_sizes) chl_output_printf(out, "%s%d=", i > 0 ? "/" : "", rule);
    chl_output_printf(out, "1:%zu", chl_largest_minibatch(sizes, rule, SIZE_MAX));
  }
}
