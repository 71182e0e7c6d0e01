// An option table with every type, and a group both with and without a prefix.
#ifndef TESTS_SUPPORT_OPTION_TABLE_H
#define TESTS_SUPPORT_OPTION_TABLE_H

#include "base/options.h"

typedef struct {
  float beam;
  int32_t count;
} inner;

typedef struct {
  bool flag;
  uint64_t size;
  double scale;
  const char *name;
  inner plain, prefixed;
} outer;

static const chl_option inner_table[] = {
    CHL_OPTION(inner, beam, "beam", "0.5", ""),
    CHL_OPTION_IN(inner, count, "max-count", "3", 1, 9, ""),
    {0},
};

static const chl_option outer_table[] = {
    CHL_OPTION(outer, flag, "flag", "false", ""),
    CHL_OPTION(outer, size, "size", "2K", ""),
    CHL_OPTION(outer, scale, "scale", "1e-3", ""),
    CHL_OPTION(outer, name, "name", "x", ""),
    CHL_OPTIONS_OF(outer, plain, NULL, inner_table),
    CHL_OPTIONS_OF(outer, prefixed, "det", inner_table),
    {0},
};

#endif
