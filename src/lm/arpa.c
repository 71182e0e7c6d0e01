#include "lm/arpa.h"

#include <inttypes.h>
#include <math.h>

#include "base/log.h"
#include "base/macros.h"
#include "base/number.h"
#include "io/guess.h"
#include "io/text.h"
#include "lm/store.h"

// Finding words is most of the work, and the intern table takes three misses of the cache for each.
// So short words that were met lately are also kept whole in one slot.
enum { MAX_RECENT_BITS = 16, MAX_RECENT_LENGTH = 12, LENGTH_BITS = 4 };

struct chl_recent_word {
  uint64_t head;
  uint32_t tail;
  uint32_t id_and_length;  // 0 if the slot is free.
};

static const struct {
  size_t offset;
  const char *magic, *advice;
} other_formats[] = {
    {0, "iARPA", "IRSTLM's iARPA; convert it with IRSTLM's `compile-lm --text=yes IN OUT`"},
    {0, "qARPA", "IRSTLM's qARPA; use the ARPA file that `quantize-lm` made it from"},
    {0, "blmt", "IRSTLM's binary form; convert it with IRSTLM's `compile-lm --text=yes IN OUT`"},
    {0, "mmap lm ",
     "KenLM's binary form, which cannot be converted back; use the ARPA file that was given to "
     "`build_binary`"},
    {0, "Trie Language Model",
     "Sphinx's binary form; convert it with `pocketsphinx_lm_convert -i IN -o OUT -ofmt arpa`"},
    {4, "Darpa Trigram LM",
     "Sphinx's DMP form; convert it with `pocketsphinx_lm_convert -i IN -o OUT -ofmt arpa`"},
    {2, "<ConstArpaLm>",
     "Kaldi's G.carpa; use the ARPA file that was given to `arpa-to-const-arpa`"},
    {0, "\xd6\xfd\xb2\x7e", "a graph in OpenFst's format; use the ARPA file that it was made from"},
    {0, CHL_LM_MAGIC, "the output of `chainlat compile-lm`; use the ARPA file that it was given"},
};

static chl_status refuse_other_formats(chl_input *in) {
  chl_skip_space(in);
  const size_t size = chl_input_fill(in, 32);
  for (size_t i = 0; i < CHL_COUNT(other_formats); i++) {
    const size_t offset = other_formats[i].offset, length = strlen(other_formats[i].magic);
    if (size >= offset + length && memcmp(in->next + offset, other_formats[i].magic, length) == 0) {
      return chl_fail(CHL_FORMAT, "expected an ARPA file, found %s", other_formats[i].advice);
    }
  }
  return CHL_OK;
}

static chl_word trimmed(const char *text, size_t length) {
  while (length > 0 && chl_is_space(text[length - 1])) length--;
  for (; length > 0 && chl_is_space(*text); text++) length--;
  return (chl_word){text, length};
}

// Lends the next line that is not blank, trimmed. One that lies whole in the buffer is not copied.
static chl_status next_line(chl_word *line, chl_arpa *arpa) {
  chl_input *in = arpa->in;
  do {
    const size_t buffered = (size_t)(in->end - in->next);
    const uint8_t *newline = buffered > 0 ? memchr(in->next, '\n', buffered) : NULL;
    if (newline != NULL) {
      *line = trimmed((const char *)in->next, (size_t)(newline - in->next));
      in->next = newline + 1;
    } else {
      CHL_TRY(chl_input_read_line(&arpa->line, in));
      *line = trimmed(arpa->line.data, arpa->line.size);
    }
    arpa->line_number++;
  } while (line->length == 0);
  return CHL_OK;
}

static chl_status require_line(chl_word *line, chl_arpa *arpa) {
  const chl_status status = next_line(line, arpa);
  if (status != CHL_END) return status;
  return chl_fail(CHL_FORMAT, "the file is cut short: it ends before \\end\\");
}

// Removes the first field of a trimmed line. It is empty if none is left.
static chl_word take_field(chl_word *line) {
  size_t length = 0;
  // Eight bytes at a time, to the first that is a space or a control character.
  for (uint64_t bytes, low = 0; low == 0 && length + sizeof bytes <= line->length;) {
    memcpy(&bytes, line->text + length, sizeof bytes);
    low = (bytes - 0x2121212121212121U) & ~bytes & 0x8080808080808080U;
    length += low != 0 ? (size_t)__builtin_ctzll(low) / 8 : sizeof bytes;
  }
  while (length < line->length && !chl_is_space(line->text[length])) length++;
  const chl_word field = {line->text, length};
  while (length < line->length && chl_is_space(line->text[length])) length++;
  *line = (chl_word){line->text + length, line->length - length};
  return field;
}

static chl_status unexpected(const char *wanted, chl_word found) {
  char quoted[CHL_QUOTE_SIZE];
  return chl_fail(CHL_FORMAT, "expected %s, found %s", wanted, chl_quote(quoted, found));
}

// "ngram 2=113", with any spaces around the numbers.
static chl_status read_count(chl_arpa *arpa, chl_word line) {
  static const char wanted[] = "a count such as \"ngram 1=100\"";
  chl_word rest = line;
  if (!chl_word_is(take_field(&rest), "ngram")) return unexpected(wanted, line);
  const char *equals = memchr(rest.text, '=', rest.length);
  if (equals == NULL) return unexpected(wanted, line);
  const size_t split = (size_t)(equals - rest.text);
  const chl_word left = trimmed(rest.text, split);
  const chl_word right = trimmed(equals + 1, rest.length - split - 1);
  int64_t order, count;
  if (!chl_parse_int64(&order, left.text, left.length) || order < 1 ||
      !chl_parse_int64(&count, right.text, right.length) || count < 0) {
    return unexpected(wanted, line);
  }
  if (order > CHL_MAX_LM_ORDER) {
    return chl_fail(CHL_LIMIT, "order %" PRId64 " is over the limit of %d", order,
                    CHL_MAX_LM_ORDER);
  }
  arpa->announced[order] = (uint64_t)count;
  arpa->order = CHL_MAX(arpa->order, (int32_t)order);
  return CHL_OK;
}

static void report_oddities(const chl_arpa *arpa) {
  const char *name = chl_input_name(arpa->in);
  for (int32_t order = 1; order <= arpa->order; order++) {
    if (arpa->found[order] == arpa->announced[order]) continue;
    chl_warn("%s: the header announces %" PRIu64 " %d-grams, but there are %" PRIu64, name,
             arpa->announced[order], order, arpa->found[order]);
  }
  if (arpa->num_odd_probabilities > 0) {
    chl_warn("%s: %" PRIu64 " log-probabilities are above 0 or are -inf; they are used as given",
             name, arpa->num_odd_probabilities);
  }
  if (arpa->num_misplaced_marks > 0) {
    chl_warn("%s: dropped %" PRIu64 " n-grams with <s> or </s> in the middle", name,
             arpa->num_misplaced_marks);
  }
  if (arpa->num_unlisted_words > 0) {
    chl_warn("%s: dropped %" PRIu64 " n-grams with a word that has no unigram", name,
             arpa->num_unlisted_words);
  }
}

// "\2-grams:" or "\end\".
static chl_status read_heading(chl_arpa *arpa, chl_word line) {
  if (chl_word_is(line, "\\end\\")) {
    if (chl_intern_count(&arpa->words) == 0) return chl_fail(CHL_FORMAT, "there are no unigrams");
    arpa->has_ended = true;
    report_oddities(arpa);
    return CHL_OK;
  }
  static const char suffix[] = "-grams:";
  const size_t frame = sizeof suffix;  // With the backslash in front.
  int32_t order;
  if (line.length <= frame || memcmp(line.text + line.length - frame + 1, suffix, frame - 1) != 0 ||
      !chl_parse_int32(&order, line.text + 1, line.length - frame)) {
    return unexpected("a heading such as \\1-grams: or \\end\\", line);
  }
  if (order <= arpa->section) return unexpected("a heading of a higher order", line);
  if (order > arpa->order) {
    return chl_fail(CHL_FORMAT, "the header announces no %d-grams", order);
  }
  arpa->section = order;
  if (order == 1 || arpa->recent_words != NULL) return CHL_OK;
  const int bits = 33 - __builtin_clz((uint32_t)chl_intern_count(&arpa->words) | 1);
  arpa->recent_bits = CHL_MIN(bits, MAX_RECENT_BITS);
  arpa->recent_words = chl_alloc_zeroed((size_t)1 << arpa->recent_bits, sizeof *arpa->recent_words);
  return arpa->recent_words != NULL ? CHL_OK : CHL_NOMEM;
}

static chl_status read_header(chl_arpa *arpa) {
  chl_head head;
  chl_head_take(&head, arpa->in);
  chl_word line;
  do {
    const chl_status status = next_line(&line, arpa);
    if (status == CHL_END) {
      const char *kind = chl_head_guess(&head);
      return chl_fail(CHL_FORMAT, "expected an ARPA file, found no \\data\\%s%s",
                      kind != NULL ? "; this looks like " : "", kind != NULL ? kind : "");
    }
    CHL_TRY(status);
    if (memmem(line.text, line.length, "\\data\\\r", strlen("\\data\\\r")) != NULL) {
      return chl_fail(CHL_FORMAT, "a carriage return inside the line; end lines with LF or CRLF");
    }
  } while (!chl_word_is(line, "\\data\\"));
  for (;;) {
    CHL_TRY(require_line(&line, arpa));
    if (line.text[0] == '\\') return read_heading(arpa, line);
    CHL_TRY(read_count(arpa, line));
  }
}

static chl_status locate(chl_status status, const chl_arpa *arpa) {
  return chl_context(status, "%s, line %" PRIu64, chl_input_name(arpa->in),
                     CHL_MAX(arpa->line_number, 1));
}

chl_status chl_arpa_open(chl_arpa *arpa, chl_input *in) {
  *arpa = (chl_arpa){.in = in, .sentence_begin = -1, .sentence_end = -1};
  CHL_TRY(chl_context(chl_skip_byte_order_mark(in), "%s", chl_input_name(in)));
  for (; chl_skip_blanks(in) == '\n'; in->next++) arpa->line_number++;
  CHL_TRY(chl_context(refuse_other_formats(in), "%s", chl_input_name(in)));
  return locate(read_header(arpa), arpa);
}

static chl_status parse_cost(float *cost, chl_word field, const char *wanted) {
  double logarithm;
  if (!chl_parse_double(&logarithm, field.text, field.length)) return unexpected(wanted, field);
  *cost = (float)(0 - logarithm * M_LN10);
  return *cost > -INFINITY ? CHL_OK : unexpected(wanted, field);
}

static chl_status add_word(chl_arpa *arpa, chl_word word) {
  if (memchr(word.text, 0, word.length) != NULL) return unexpected("text", word);
  CHL_TRY(chl_intern_add(&arpa->ngram[0], &arpa->words, word.text, word.length));
  if (chl_word_is(word, "<s>")) arpa->sentence_begin = arpa->ngram[0];
  if (chl_word_is(word, "</s>")) arpa->sentence_end = arpa->ngram[0];
  return CHL_OK;
}

// Two short words of one length have the same head and tail only if they are equal.
static struct chl_recent_word pack_word(chl_word word) {
  const uint8_t *text = (const uint8_t *)word.text;
  struct chl_recent_word packed = {.id_and_length = (uint32_t)word.length};
  if (word.length < 4) {
    packed.tail = (uint32_t)(text[0] << 16 | text[word.length / 2] << 8 | text[word.length - 1]);
    return packed;
  }
  uint32_t first, middle;
  memcpy(&first, text, 4);
  memcpy(&middle, text + (word.length - 4) / 2, 4);
  memcpy(&packed.tail, text + word.length - 4, 4);
  packed.head = (uint64_t)first << 32 | middle;
  return packed;
}

static int32_t find_word(chl_arpa *arpa, chl_word word) {
  if (word.length > MAX_RECENT_LENGTH) return chl_intern_find(&arpa->words, word.text, word.length);
  struct chl_recent_word packed = pack_word(word);
  const uint64_t hash = (packed.head * 0xff51afd7ed558ccdU + packed.tail) * 0x9e3779b97f4a7c15U;
  struct chl_recent_word *slot = &arpa->recent_words[hash >> (64 - arpa->recent_bits)];
  if (slot->head == packed.head && slot->tail == packed.tail &&
      slot->id_and_length % (1 << LENGTH_BITS) == word.length) {
    return (int32_t)(slot->id_and_length >> LENGTH_BITS);
  }
  const int32_t id = chl_intern_find(&arpa->words, word.text, word.length);
  packed.id_and_length |= (uint32_t)id << LENGTH_BITS;
  if ((uint32_t)id >> (32 - LENGTH_BITS) == 0) *slot = packed;
  return id;
}

static chl_status read_entry(chl_ngram *out, chl_arpa *arpa, chl_word line) {
  const int32_t order = arpa->section;
  *out = (chl_ngram){.order = order, .words = arpa->ngram};
  CHL_TRY(parse_cost(&out->cost, take_field(&line), "a log-probability"));
  for (int32_t i = 0; i < order; i++) {
    const chl_word word = take_field(&line);
    if (word.length == 0) {
      const bool is_last = chl_input_peek(arpa->in) == CHL_INPUT_EOF;
      return chl_fail(CHL_FORMAT, "%sa %d-gram has %d words",
                      is_last ? "the file is cut short: " : "", order, i);
    }
    if (order == 1) {
      CHL_TRY(add_word(arpa, word));
    } else {
      arpa->ngram[i] = find_word(arpa, word);
    }
  }
  if (line.length > 0) {
    CHL_TRY(parse_cost(&out->backoff_cost, take_field(&line), "a back-off weight"));
    if (line.length > 0) return unexpected("the end of the line", line);
    if (order == arpa->order) out->backoff_cost = 0;
  }
  arpa->found[order]++;
  arpa->num_odd_probabilities += out->cost < 0 || out->cost == INFINITY;
  return CHL_OK;
}

// Counts the entry if it is to be dropped.
static bool is_usable(chl_arpa *arpa) {
  for (int32_t i = 0; i < arpa->section; i++) {
    const int32_t word = arpa->ngram[i];
    if (word < 0) {
      arpa->num_unlisted_words++;
      return false;
    }
    if ((word == arpa->sentence_begin && i > 0) ||
        (word == arpa->sentence_end && i + 1 < arpa->section)) {
      arpa->num_misplaced_marks++;
      return false;
    }
  }
  return true;
}

static chl_status next_entry(chl_ngram *out, chl_arpa *arpa) {
  while (!arpa->has_ended) {
    chl_word line;
    CHL_TRY(require_line(&line, arpa));
    if (line.text[0] == '\\') {
      CHL_TRY(read_heading(arpa, line));
      continue;
    }
    CHL_TRY(read_entry(out, arpa, line));
    if (is_usable(arpa)) return CHL_OK;
  }
  return CHL_END;
}

chl_status chl_arpa_next(chl_ngram *out, chl_arpa *arpa) {
  return locate(next_entry(out, arpa), arpa);
}

void chl_arpa_clear(chl_arpa *arpa) {
  chl_intern_clear(&arpa->words);
  chl_vec_clear(&arpa->line);
  chl_free(arpa->recent_words);
  *arpa = (chl_arpa){0};
}
