// Whether "WORD 1 AH" holds a probability or the phone "1" shows only in the file as a whole, so
// the lines are collected first and understood afterwards.
#include <inttypes.h>

#include "base/number.h"
#include "io/lines.h"
#include "io/text.h"
#include "lang/lexicon.h"

enum { SILENCE_COLUMNS = 4 };

typedef struct {
  const char **fields;
  size_t count;
  uint64_t number;
} entry;

typedef struct {
  chl_lexicon_form form;
  chl_arena arena;
  CHL_VEC(entry) entries;
  size_t led_by_one, led_by_fraction;  // Lines whose word is followed by "1", or by such as "0.5".
  bool ends_in_number;                 // Some line does, so some phones are numbers.
  chl_ints phones;
} reader;

static bool parse_number(float *out, const char *field) {
  return (chl_is_digit(field[0]) || field[0] == '.' || field[0] == '-') &&
         chl_parse_float(out, field, strlen(field));
}

static bool is_fraction(const char *field) {
  float value;
  return parse_number(&value, field) && strpbrk(field, ".eE") != NULL;
}

// CMU's comments are lines that begin with ";;;", and whatever follows a lone "#".
static size_t fields_before_comment(const chl_lines *lines) {
  const char *first = lines->fields.data[0];
  if (strncmp(first, ";;", 2) == 0 || strncmp(first, "##", 2) == 0) return 0;
  size_t count = 0;
  while (count < lines->fields.size && strcmp(lines->fields.data[count], "#") != 0) count++;
  return count;
}

static chl_status collect(void *context, const chl_lines *lines) {
  reader *r = context;
  const size_t count =
      r->form == CHL_LEXICON_DETECT ? fields_before_comment(lines) : lines->fields.size;
  if (count == 0) return CHL_OK;
  const char **fields = chl_arena_array(&r->arena, const char *, count);
  CHL_TRY(r->arena.status);
  for (size_t i = 0; i < count; i++) {
    const char *field = lines->fields.data[i];
    fields[i] = chl_arena_copy_text(&r->arena, field, strlen(field));
  }
  CHL_TRY(r->arena.status);
  if (count > 1) {
    float value;
    r->led_by_one += strcmp(fields[1], "1") == 0;
    r->led_by_fraction += is_fraction(fields[1]);
    r->ends_in_number |= parse_number(&value, fields[count - 1]);
  }
  return chl_vec_push(&r->entries, (entry){fields, count, lines->number});
}

static chl_status detect_numbers(size_t *count, const reader *r, const entry *e) {
  *count = 0;
  if (e->count < 2) return CHL_OK;
  if (strcmp(e->fields[1], "1") == 0) {
    const bool all_are_led = r->led_by_one + r->led_by_fraction == r->entries.size;
    if (r->led_by_fraction > 0 && !all_are_led && r->ends_in_number) {
      return chl_fail(CHL_FORMAT,
                      "\"1\" could be a probability or a phone, since the file has both; give "
                      "every line a probability");
    }
    *count = r->led_by_fraction > 0 || (all_are_led && !r->ends_in_number);
  } else {
    *count = is_fraction(e->fields[1]);
  }
  if (*count == 0 || e->count <= SILENCE_COLUMNS) return CHL_OK;
  bool numbers = true, fractions = false;
  for (size_t i = 2; i <= SILENCE_COLUMNS; i++) {
    float value;
    numbers &= parse_number(&value, e->fields[i]);
    fractions |= is_fraction(e->fields[i]);
  }
  if (numbers && (fractions || !r->ends_in_number)) *count = SILENCE_COLUMNS;
  return CHL_OK;
}

static chl_status read_numbers(chl_pronunciation *details, const entry *e, size_t count) {
  float *const values[] = {&details->probability, &details->silence_after, &details->silence_before,
                           &details->no_silence_before};
  for (size_t i = 0; i < count && i < SILENCE_COLUMNS; i++) {
    const bool is_probability = i < 2;
    if (!parse_number(values[i], e->fields[i + 1]) || !isfinite(*values[i]) || *values[i] < 0 ||
        (is_probability && *values[i] > 1) || (i == 0 && *values[i] == 0)) {
      return chl_fail(CHL_FORMAT, "expected %s in field %zu, found \"%s\"",
                      i == 0           ? "a probability above 0 and at most 1"
                      : is_probability ? "a probability"
                                       : "a factor that is not negative",
                      i + 2, e->fields[i + 1]);
    }
  }
  return CHL_OK;
}

// The length of "WORD" in "WORD(2)".
static size_t length_without_variant(const char *word) {
  const char *open = strrchr(word, '(');
  if (open == NULL || open == word) return strlen(word);
  const size_t digits = strspn(open + 1, "0123456789");
  return digits > 0 && strcmp(open + 1 + digits, ")") == 0 ? (size_t)(open - word) : strlen(word);
}

static chl_status add_entry(chl_lexicon *out, reader *r, const entry *e) {
  const char *name = e->fields[0];
  const chl_word word = {
      name, r->form == CHL_LEXICON_DETECT ? length_without_variant(name) : strlen(name)};
  if (chl_is_reserved_word(word.text, word.length)) {
    return chl_fail(CHL_FORMAT, "%s cannot be a word: graphs use it as a symbol of their own",
                    name);
  }
  size_t numbers = r->form == CHL_LEXICON_SILENCE ? SILENCE_COLUMNS
                                                  : (size_t)(r->form == CHL_LEXICON_PROBABILITY);
  if (r->form == CHL_LEXICON_DETECT) CHL_TRY(detect_numbers(&numbers, r, e));
  if (e->count <= 1 + numbers) return chl_fail(CHL_FORMAT, "\"%s\" has no phones", name);
  chl_pronunciation details = CHL_PLAIN_PRONUNCIATION;
  details.line = (uint32_t)e->number;
  CHL_TRY(read_numbers(&details, e, numbers));
  r->phones.size = 0;
  for (size_t i = 1 + numbers; i < e->count; i++) {
    if (r->form == CHL_LEXICON_DETECT && is_fraction(e->fields[i])) {
      return chl_fail(CHL_FORMAT,
                      "expected one or four numbers and then phones, but field %zu is %s", i + 1,
                      e->fields[i]);
    }
    int32_t phone;
    CHL_TRY(chl_intern_add(&phone, &out->phones, e->fields[i], strlen(e->fields[i])));
    CHL_TRY(chl_vec_push(&r->phones, phone));
  }
  return chl_lexicon_add(out, word.text, word.length, chl_span_of(&r->phones), details);
}

static chl_status read_lexicon(chl_lexicon *out, reader *r, const char *rxfilename,
                               uint32_t flags) {
  CHL_TRY(chl_read_lines(rxfilename, flags, collect, r));
  if (r->entries.size == 0) return chl_fail(CHL_FORMAT, "%s: there are no words", rxfilename);
  for (size_t i = 0; i < r->entries.size; i++) {
    const entry *e = &r->entries.data[i];
    CHL_TRY(chl_context(add_entry(out, r, e), "%s, line %" PRIu64, rxfilename, e->number));
  }
  chl_origin_set(&out->origin, rxfilename);
  return chl_lexicon_finish(out);
}

chl_status chl_lexicon_read(chl_lexicon *out, const char *rxfilename, chl_lexicon_form form,
                            uint32_t flags) {
  chl_lexicon_clear(out);
  reader r = {.form = form};
  const chl_status status = read_lexicon(out, &r, rxfilename, flags);
  chl_arena_clear(&r.arena);
  chl_vec_clear(&r.entries);
  chl_vec_clear(&r.phones);
  if (status != CHL_OK) chl_lexicon_clear(out);
  return status;
}
