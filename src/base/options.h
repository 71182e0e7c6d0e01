// Option tables. A table describes the fields of one struct and ends with a zeroed row; parsing,
// --help and the command reference all read it.
#ifndef CHL_BASE_OPTIONS_H
#define CHL_BASE_OPTIONS_H

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

typedef enum {
  CHL_OPTION_END,
  CHL_OPTION_BOOL,
  CHL_OPTION_INT,   // int32_t
  CHL_OPTION_SIZE,  // uint64_t bytes, with an optional K, M, G or T
  CHL_OPTION_FLOAT,
  CHL_OPTION_DOUBLE,
  CHL_OPTION_STRING,  // const char *, borrowed from the text that set it
  CHL_OPTION_GROUP,   // a nested struct with a table of its own
} chl_option_type;

typedef struct chl_option {
  chl_option_type type;
  size_t offset;
  const char *name;  // Without dashes in front. For a group, a prefix ("name.option") or NULL.
  const char *default_value;
  const char *help;
  double min, max;  // Unbounded if equal.
  const struct chl_option *group;
} chl_option;

// clang-format off
#define CHL_OPTION_TYPE_OF(field)                                                          \
  _Generic((field), bool: CHL_OPTION_BOOL, int32_t: CHL_OPTION_INT, uint64_t: CHL_OPTION_SIZE, \
           float: CHL_OPTION_FLOAT, double: CHL_OPTION_DOUBLE, const char *: CHL_OPTION_STRING)

// CHL_OPTION(prune_options, beam, "beam", "10", "Keep paths within this cost of the best")
#define CHL_OPTION(owner, field, name, default_value, help) \
  CHL_OPTION_IN(owner, field, name, default_value, 0, 0, help)

#define CHL_OPTION_IN(owner, field, name, default_value, min, max, help)                       \
  {CHL_OPTION_TYPE_OF(((owner *)0)->field), offsetof(owner, field), name, default_value, help, \
   min, max, NULL}

#define CHL_OPTIONS_OF(owner, field, prefix, table) \
  {CHL_OPTION_GROUP, offsetof(owner, field), prefix, NULL, NULL, 0, 0, table}
// clang-format on

// Gives every field in the table its default.
void chl_options_init(void *options, const chl_option *table);

// Sets one option. In `name`, "_" equals "-" and case is ignored; `value` is NULL for a bare
// boolean. Returns CHL_END if the table has no such option.
CHL_MUST_USE chl_status chl_options_set(void *options, const chl_option *table, const char *name,
                                        const char *value);

// What follows `prefix` in `name`, compared as option names are; NULL if it does not begin so.
const char *chl_option_name_after(const char *name, const char *prefix);

// Visits every option, groups flattened, with its full name.
typedef void chl_option_visitor(void *context, const char *name, const chl_option *option);
void chl_options_visit(const chl_option *table, chl_option_visitor *visit, void *context);

const char *chl_option_type_name(chl_option_type type);

#endif
