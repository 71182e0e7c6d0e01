#include "base/options.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/number.h"

const char *chl_option_type_name(chl_option_type type) {
  switch (type) {
    case CHL_OPTION_BOOL: return "bool";
    case CHL_OPTION_INT: return "int";
    case CHL_OPTION_SIZE: return "size";
    case CHL_OPTION_FLOAT:
    case CHL_OPTION_DOUBLE: return "float";
    default: return "string";
  }
}

static bool parse_bool(bool *out, const char *text) {
  static const char *const spellings[] = {"false", "true", "f", "t", "0", "1"};
  for (int i = 0; i < 6; i++) {
    if (strcasecmp(text, spellings[i]) != 0) continue;
    *out = i % 2;
    return true;
  }
  return false;
}

// Stores `text` in the field, and its value as a number, if it has one, in `number`.
static bool parse_field(void *field, double *number, chl_option_type type, const char *text) {
  const size_t length = strlen(text);
  switch (type) {
    case CHL_OPTION_BOOL: return parse_bool(field, text);
    case CHL_OPTION_INT:
      return chl_parse_int32(field, text, length) && chl_parse_double(number, text, length);
    case CHL_OPTION_SIZE:
      if (!chl_parse_size(field, text, length)) return false;
      *number = (double)*(uint64_t *)field;
      return true;
    case CHL_OPTION_FLOAT:
      return chl_parse_float(field, text, length) && chl_parse_double(number, text, length);
    case CHL_OPTION_DOUBLE:
      return chl_parse_double(field, text, length) && chl_parse_double(number, text, length);
    default: *(const char **)field = text; return true;
  }
}

static const char *expected_value(chl_option_type type) {
  switch (type) {
    case CHL_OPTION_BOOL: return "true or false";
    case CHL_OPTION_INT: return "a whole number below 2^31";
    case CHL_OPTION_SIZE: return "a size such as 400M or 2G";
    case CHL_OPTION_STRING: return "a value";
    default: return "a number such as 0.5";
  }
}

static chl_status set_field(void *field, const chl_option *option, const char *value) {
  if (value == NULL && option->type == CHL_OPTION_BOOL) value = "true";
  if (value == NULL) {
    return chl_fail(CHL_INVALID, "expected \"=\" and %s", expected_value(option->type));
  }
  double number = option->min;
  if (!parse_field(field, &number, option->type, value) || isnan(number)) {
    return chl_fail(CHL_INVALID, "expected %s, not \"%s\"", expected_value(option->type), value);
  }
  if (option->min == option->max) return CHL_OK;
  if (number < option->min) {
    return chl_fail(CHL_INVALID, "%s is below the least allowed, %.10g", value, option->min);
  }
  if (number > option->max) {
    return chl_fail(CHL_INVALID, "%s is above the most allowed, %.10g", value, option->max);
  }
  return CHL_OK;
}

void chl_options_init(void *options, const chl_option *table) {
  for (; table != NULL && table->type != CHL_OPTION_END; table++) {
    void *field = (char *)options + table->offset;
    double number;
    if (table->type == CHL_OPTION_GROUP) {
      chl_options_init(field, table->group);
    } else {
      parse_field(field, &number, table->type, table->default_value);
    }
  }
}

static int folded(char c) { return c == '_' ? '-' : c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; }

const char *chl_option_name_after(const char *name, const char *prefix) {
  for (; *prefix != '\0'; name++, prefix++) {
    if (folded(*name) != folded(*prefix)) return NULL;
  }
  return name;
}

chl_status chl_options_set(void *options, const chl_option *table, const char *name,
                           const char *value) {
  for (; table != NULL && table->type != CHL_OPTION_END; table++) {
    void *field = (char *)options + table->offset;
    const char *rest = table->name == NULL ? name : chl_option_name_after(name, table->name);
    if (rest == NULL) continue;
    if (table->type != CHL_OPTION_GROUP) {
      if (*rest == '\0') return set_field(field, table, value);
    } else if (table->name == NULL || *rest++ == '.') {
      const chl_status status = chl_options_set(field, table->group, rest, value);
      if (status != CHL_END) return status;
    }
  }
  return CHL_END;
}

static void visit_under(const char *prefix, const chl_option *table, chl_option_visitor *visit,
                        void *context) {
  for (; table != NULL && table->type != CHL_OPTION_END; table++) {
    const bool group = table->type == CHL_OPTION_GROUP, named = table->name != NULL;
    char name[128];
    snprintf(name, sizeof name, "%s%s%s", prefix, named ? table->name : "",
             group && named ? "." : "");
    if (group) {
      visit_under(name, table->group, visit, context);
    } else {
      visit(context, name, table);
    }
  }
}

void chl_options_visit(const chl_option *table, chl_option_visitor *visit, void *context) {
  visit_under("", table, visit, context);
}
