#include "support/small_language.h"

#include "base/macros.h"
#include "io/output.h"
#include "support/check.h"
#include "support/files.h"

#define MARK "\xe2\x96\x81"

const char *const WORDS[NUM_WORDS] = {"A", "AB", "ABA", "B", "BB"};
const char *const LETTERS[NUM_LETTERS] = {"A", "|", "B", "<pad>"};
static const char *const PIECES[] = {"<blk>", MARK "A", MARK, "B", "A", MARK "AB", "BA"};
static const char *const PHONES[] = {"<blk>", "p", "q"};

// With homophones, variants, a word that begins another, and for a chain model one of silence.
const small_pronunciation PRONUNCIATIONS[NUM_PRONUNCIATIONS] = {
    {0, 1, "p"},  {1, 1, "pq"},     {2, 0.5F, "pq"}, {2, 1, "qp"},
    {3, 1, "qq"}, {4, 0.25F, "pp"}, {4, 1, "s"}};

const char *const PHRASES[NUM_PHRASES] = {"A B", "B A", "B", "A B A B", "AB A"};
const float WEIGHTS[NUM_PHRASES] = {1.5F, 2, -0.5F, 3, 1};

static void add_lexicon(chl_units *units) {
  chl_output text = {0};
  for (size_t i = 0; i < CHL_COUNT(PRONUNCIATIONS); i++) {
    const char *phones = PRONUNCIATIONS[i].phones;
    if (*phones == 's' && units->silence == CHL_NO_UNIT) continue;
    chl_output_printf(&text, "%s %.2f", WORDS[PRONUNCIATIONS[i].word],
                      PRONUNCIATIONS[i].probability);
    for (; *phones != '\0'; phones++) chl_output_printf(&text, " %c", *phones);
    chl_output_char(&text, '\n');
  }
  put_bytes("lexicon", text.buffer.data, text.buffer.size);
  assert_ok(chl_output_close(&text, CHL_OK));
  assert_ok(chl_units_read_lexicon(units, "lexicon", 0));
}

void make_units(chl_units *units, unit_kind kind) {
  if (kind == CTC_LETTERS)
    assert_ok(chl_units_set_tokens(units, LETTERS, CHL_COUNT(LETTERS), NULL));
  if (kind == CTC_PIECES) assert_ok(chl_units_set_tokens(units, PIECES, CHL_COUNT(PIECES), NULL));
  if (kind == CTC_PHONES) assert_ok(chl_units_set_tokens(units, PHONES, CHL_COUNT(PHONES), NULL));
  if (kind >= MONOPHONES) {
    chl_units_reset(units);
    assert_ok(chl_units_add(units, "p", 1, CHL_UNIT_TEXT));
    assert_ok(chl_units_add(units, "s", 1, CHL_UNIT_SILENCE));
    assert_ok(chl_units_add(units, "q", 1, CHL_UNIT_TEXT));
    assert_ok(chl_units_set_topology(units, CHL_UNITS_CHAIN, kind == BIPHONES));
    units->edge_silence = 0.8F;
    units->inner_silence = 0.1F;
  }
  if (kind >= CTC_PHONES) add_lexicon(units);
}
