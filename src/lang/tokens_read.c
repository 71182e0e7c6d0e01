// Files of tokens. In a tokens.txt white space can itself be a token, so it is not read by
// io/lines.h.
#include "base/number.h"
#include "io/codec.h"
#include "io/guess.h"
#include "io/text.h"
#include "lang/token_list.h"
#include "lang/units.h"
#include "lang/words.h"

enum { NO_COLUMN = -1 };

typedef struct {
  chl_token_list list;
  chl_chars line;
  size_t num_lines, num_pairs;
  bool has_scores;  // As SentencePiece's .vocab has where a number would be.
  CHL_VEC(const char *) ordered;
} reader;

static chl_status add_line(reader *r) {
  const char *rest = r->line.data;
  if (strlen(rest) != r->line.size) {
    chl_head head = {.size = r->line.size < sizeof head.bytes ? r->line.size : sizeof head.bytes};
    memcpy(head.bytes, rest, head.size);
    const char *kind = chl_head_guess(&head);
    return chl_fail(CHL_FORMAT, "expected tokens, found binary data%s%s",
                    kind != NULL ? "; this looks like " : "", kind != NULL ? kind : "");
  }
  chl_word name, number, surplus;
  if (!chl_next_word(&name, &rest)) {
    return strcmp(r->line.data, " ") == 0 ? chl_token_list_add(&r->list, " ", 1, NO_COLUMN)
                                          : CHL_OK;
  }
  r->num_lines++;
  int32_t column = NO_COLUMN;
  if (chl_next_word(&number, &rest)) {
    float score;
    if (chl_next_word(&surplus, &rest) || !chl_parse_float(&score, number.text, number.length)) {
      return chl_fail(CHL_FORMAT,
                      strchr(r->line.data, '\r') != NULL
                          ? "a carriage return inside the line; end lines with LF or CRLF"
                          : "expected a token, alone or with its number");
    }
    r->has_scores |= score < 0;
    if (score >= 0 && !chl_parse_int32(&column, number.text, number.length)) {
      return chl_fail(CHL_FORMAT, "%.*s is not a whole number", (int)number.length, number.text);
    }
    r->num_pairs++;
  }
  return chl_token_list_add(&r->list, name.text, name.length, column);
}

// Among numbered lines, one with a number alone is the space's. Among bare ones, a line of one
// space is a token only if nothing else parts words.
static chl_status settle_columns(reader *r) {
  const bool is_numbered = r->num_pairs > 0 && !r->has_scores;
  bool has_separator = false;
  for (size_t i = 0; i < r->list.tokens.size; i++) {
    const char *name = r->list.tokens.data[i].name;
    has_separator |= !strcmp(name, "|") || !strcmp(name, "<space>") || strstr(name, CHL_WORD_MARK);
  }
  size_t kept = 0;
  for (size_t i = 0; i < r->list.tokens.size; i++) {
    chl_listed_token token = r->list.tokens.data[i];
    if (strcmp(token.name, " ") == 0 && (is_numbered || has_separator)) continue;
    if (!is_numbered) {
      token.column = (int32_t)kept;
    } else if (token.column == NO_COLUMN) {
      if (!chl_parse_int32(&token.column, token.name, strlen(token.name))) {
        return chl_fail(CHL_FORMAT, "\"%s\" has no number, though other tokens do", token.name);
      }
      token.name = " ";
    }
    r->list.tokens.data[kept++] = token;
  }
  r->list.tokens.size = kept;
  return CHL_OK;
}

static chl_status read_lines(reader *r, chl_input *in) {
  for (chl_status status;;) {
    CHL_TRY(chl_skip_byte_order_mark(in));
    if ((status = chl_input_read_line(&r->line, in)) != CHL_OK) {
      return status == CHL_END ? CHL_OK : status;
    }
    CHL_TRY(add_line(r));
    if (r->num_lines > CHL_MAX_UNITS) {
      return chl_fail(CHL_LIMIT, "there are over %d tokens", CHL_MAX_UNITS);
    }
  }
}

// "{" can also be the first token of a list, but no quotation mark follows it there.
static bool is_json(chl_input *in) {
  const size_t size = chl_input_fill(in, 256);
  size_t at = 0;
  for (const char *wanted = "{\""; *wanted != '\0'; wanted++, at++) {
    while (at < size && chl_is_space(in->next[at])) at++;
    if (at == size || in->next[at] != (uint8_t)*wanted) return false;
  }
  return true;
}

static bool is_disambiguation_symbol(const char *name) {
  return name[0] == '#' && name[1] != '\0' && name[1 + strspn(name + 1, "0123456789")] == '\0';
}

// k2's tokens.txt ends with the disambiguation symbols, which have no columns.
static chl_status order_by_column(reader *r) {
  const size_t count = r->list.tokens.size;
  CHL_TRY(chl_vec_resize_zeroed(&r->ordered, count));
  for (size_t i = 0; i < count; i++) {
    const chl_listed_token token = r->list.tokens.data[i];
    if (token.column < 0 || (size_t)token.column >= count) {
      return chl_fail(CHL_FORMAT, "\"%s\" has the number %d, but %zu tokens count from 0 to %zu",
                      token.name, token.column, count, count - 1);
    }
    const char **place = &r->ordered.data[token.column];
    if (*place != NULL) {
      return chl_fail(CHL_FORMAT, "number %d is both \"%s\" and \"%s\"", token.column, *place,
                      token.name);
    }
    *place = token.name;
  }
  while (r->ordered.size > 0 && is_disambiguation_symbol(r->ordered.data[r->ordered.size - 1])) {
    r->ordered.size--;
  }
  return CHL_OK;
}

static chl_status read_tokens(chl_units *out, reader *r, const char *rxfilename, const char *blank,
                              uint32_t flags) {
  chl_input in = {0};
  CHL_TRY(chl_input_open(&in, rxfilename, flags));
  chl_status status = chl_skip_byte_order_mark(&in);
  const bool json = status == CHL_OK && is_json(&in);
  if (status == CHL_OK) status = json ? chl_read_vocab_json(&r->list, &in) : read_lines(r, &in);
  CHL_TRY(chl_input_close(&in, chl_locate_failure(status, &in, NULL)));
  status = json ? CHL_OK : settle_columns(r);
  if (status == CHL_OK) status = order_by_column(r);
  if (status == CHL_OK) status = chl_units_set_tokens(out, r->ordered.data, r->ordered.size, blank);
  chl_origin_set(&out->origin, rxfilename);
  return chl_context(status, "%s", rxfilename);
}

chl_status chl_units_read_tokens(chl_units *out, const char *rxfilename, const char *blank,
                                 uint32_t flags) {
  reader r = {0};
  const chl_status status = read_tokens(out, &r, rxfilename, blank, flags);
  chl_arena_clear(&r.list.names);
  chl_vec_clear(&r.list.tokens);
  chl_vec_clear(&r.line);
  chl_vec_clear(&r.ordered);
  return status;
}
