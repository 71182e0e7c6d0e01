// The role of each of a model's tokens, told from their names.
#include <strings.h>

#include "base/macros.h"
#include "base/number.h"
#include "lang/units.h"

// Each list is in order of preference.
static const char *const BLANKS[] = {"<blk>", "<blank>", "<ctc_blank>", "[blank]",   "<b>", "",
                                     "<pad>", "[pad]",   "<eps>",       "<epsilon>", NULL};
static const char *const SEPARATORS[] = {" ", "<space>", "|", NULL};
static const char *const PIECE_SEPARATORS[] = {CHL_WORD_MARK, NULL};
static const char *const UNKNOWNS[] = {"<unk>", "[unk]", NULL};

static int32_t find_any(const char *const *tokens, size_t count, const char *const *names) {
  for (; *names != NULL; names++) {
    for (size_t i = 0; i < count; i++) {
      if (strcasecmp(tokens[i], *names) == 0) return (int32_t)i;
    }
  }
  return CHL_NO_UNIT;
}

static chl_status find_blank(int32_t *out, const char *const *tokens, size_t count,
                             const char *blank) {
  if (blank == NULL || *blank == '\0') {
    const int32_t named = find_any(tokens, count, BLANKS);
    *out = CHL_MAX(named, 0);
    return CHL_OK;
  }
  // A number is a column even if some token is that digit. As in Python, -1 is the last.
  if (chl_parse_int32(out, blank, strlen(blank))) {
    if (*out < 0) *out += (int32_t)count;
    if (*out >= 0 && (size_t)*out < count) return CHL_OK;
  }
  for (*out = 0; (size_t)*out < count; ++*out) {
    if (strcmp(tokens[*out], blank) == 0) return CHL_OK;
  }
  return chl_fail(CHL_INVALID,
                  "the blank \"%s\" is neither the name nor the number of one of the %zu tokens",
                  blank, count);
}

bool chl_is_tag(const char *name, size_t length) {
  return length > 2 && ((name[0] == '<' && name[length - 1] == '>') ||
                        (name[0] == '[' && name[length - 1] == ']'));
}

static bool has_marked_pieces(const char *const *tokens, size_t count) {
  const size_t mark = strlen(CHL_WORD_MARK);
  for (size_t i = 0; i < count; i++) {
    if (strncmp(tokens[i], CHL_WORD_MARK, mark) == 0 && tokens[i][mark] != '\0') return true;
  }
  return false;
}

static chl_status add_tokens(chl_units *out, const char *const *tokens, size_t count, int32_t blank,
                             int32_t separator) {
  out->spells = true;
  out->unknown = find_any(tokens, count, UNKNOWNS);
  if (out->unknown == blank) out->unknown = CHL_NO_UNIT;
  for (int32_t i = 0; (size_t)i < count; i++) {
    const size_t length = strlen(tokens[i]);
    const bool is_special = length == 0 || chl_is_tag(tokens[i], length);
    const chl_unit_role role = i == blank       ? CHL_UNIT_BLANK
                               : i == separator ? CHL_UNIT_SEPARATOR
                               : is_special     ? CHL_UNIT_SPECIAL
                                                : CHL_UNIT_TEXT;
    CHL_TRY(chl_units_add(out, tokens[i], length, role));
  }
  return CHL_OK;
}

static chl_status begin_tokens(chl_units *out, const char *const *tokens, size_t count) {
  chl_units_reset(out);
  if (count < 2) return chl_fail(CHL_INVALID, "a model needs at least two tokens, not %zu", count);
  if (count > CHL_MAX_UNITS) return chl_fail(CHL_LIMIT, "there are over %d tokens", CHL_MAX_UNITS);
  out->has_pieces = has_marked_pieces(tokens, count);
  return CHL_OK;
}

chl_status chl_units_set_tokens(chl_units *out, const char *const *tokens, size_t count,
                                const char *blank_name) {
  CHL_TRY(begin_tokens(out, tokens, count));
  int32_t blank, separator = find_any(tokens, count, PIECE_SEPARATORS);
  if (separator == CHL_NO_UNIT && !out->has_pieces) separator = find_any(tokens, count, SEPARATORS);
  CHL_TRY(find_blank(&blank, tokens, count, blank_name));
  CHL_TRY(add_tokens(out, tokens, count, blank, separator));
  return chl_units_set_topology(out, CHL_UNITS_CTC, false);
}

chl_status chl_units_set_chain_tokens(chl_units *out, const char *const *tokens, size_t count) {
  CHL_TRY(begin_tokens(out, tokens, count));
  return add_tokens(out, tokens, count, CHL_NO_UNIT, CHL_NO_UNIT);
}
