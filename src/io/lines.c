#include "io/lines.h"

#include <inttypes.h>

#include "base/number.h"
#include "io/guess.h"
#include "io/text.h"

chl_status chl_lines_open(chl_lines *lines, const char *rxfilename, uint32_t flags) {
  *lines = (chl_lines){0};
  return chl_input_open(&lines->in, rxfilename, flags);
}

static chl_status refuse_binary(const chl_lines *lines) {
  chl_head head = {.size = lines->line.size};
  if (head.size > sizeof head.bytes) head.size = sizeof head.bytes;
  memcpy(head.bytes, lines->line.data, head.size);
  const char *kind = chl_head_guess(&head);
  return chl_fail(CHL_FORMAT, "expected text, found binary data%s%s",
                  kind != NULL ? "; this looks like " : "", kind != NULL ? kind : "");
}

static chl_status split(chl_lines *lines) {
  char *text = lines->line.data;
  size_t length = lines->line.size;
  if (strlen(text) != length) return refuse_binary(lines);
  while (length > 0 && chl_is_space(text[length - 1])) text[--length] = '\0';
  for (; chl_is_space(*text); text++) length--;
  if (memchr(text, '\r', length) != NULL) {
    return chl_fail(CHL_FORMAT, "a carriage return inside the line; end lines with LF or CRLF");
  }
  lines->text = text;
  CHL_TRY(chl_vec_assign(&lines->words, text, length + 1));
  for (size_t i = 0; i < length; i++) {
    if (chl_is_space(text[i])) {
      lines->words.data[i] = '\0';
    } else if (i == 0 || chl_is_space(text[i - 1])) {
      CHL_TRY(chl_vec_push(&lines->fields, lines->words.data + i));
    }
  }
  return CHL_OK;
}

chl_status chl_lines_next(chl_lines *lines) {
  lines->fields.size = 0;
  while (lines->fields.size == 0) {
    if (chl_input_peek(&lines->in) == CHL_INPUT_EOF && lines->in.status == CHL_OK) return CHL_END;
    lines->number++;
    CHL_TRY(chl_skip_byte_order_mark(&lines->in));  // On any line: files get concatenated.
    CHL_TRY(chl_input_read_line(&lines->line, &lines->in));
    CHL_TRY(split(lines));
  }
  return CHL_OK;
}

chl_status chl_lines_locate(chl_status status, const chl_lines *lines) {
  return chl_context(status, "%s, line %" PRIu64, chl_input_name(&lines->in), lines->number);
}

chl_status chl_lines_close(chl_lines *lines, chl_status status) {
  chl_vec_clear(&lines->fields);
  chl_vec_clear(&lines->line);
  chl_vec_clear(&lines->words);
  return chl_input_close(&lines->in, status);
}

const char *chl_lines_rest(const chl_lines *lines, size_t field) {
  return lines->text + (lines->fields.data[field] - lines->words.data);
}

chl_status chl_lines_int32(int32_t *out, const chl_lines *lines, size_t field) {
  if (field >= lines->fields.size) {
    return chl_fail(CHL_FORMAT, "expected an integer in field %zu, found the end of the line",
                    field + 1);
  }
  const chl_word word = {lines->fields.data[field], strlen(lines->fields.data[field])};
  if (chl_parse_int32(out, word.text, word.length)) return CHL_OK;
  char quoted[CHL_QUOTE_SIZE];
  return chl_fail(CHL_FORMAT, "expected an integer in field %zu, found %s", field + 1,
                  chl_quote(quoted, word));
}

chl_status chl_read_lines(const char *rxfilename, uint32_t flags, chl_line_visitor *visit,
                          void *context) {
  chl_lines lines;
  CHL_TRY(chl_lines_open(&lines, rxfilename, flags));
  chl_status status = CHL_OK;
  while (status == CHL_OK && (status = chl_lines_next(&lines)) == CHL_OK) {
    status = visit(context, &lines);
  }
  return chl_lines_close(&lines, chl_lines_locate(status, &lines));
}
