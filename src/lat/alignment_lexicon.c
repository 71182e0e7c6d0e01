#include "lat/alignment_lexicon.h"

#include "io/lines.h"

static chl_status extend(int32_t *node, chl_alignment_lexicon *lexicon, int32_t label) {
  if (*node != CHL_EMPTY_PREFIX) lexicon->prefixes.data[*node].continues = true;
  const int32_t branch[] = {*node, label};
  CHL_TRY(chl_intern_add(node, &lexicon->branches, branch, sizeof branch));
  if ((size_t)*node < lexicon->prefixes.size) return CHL_OK;
  return chl_vec_push(&lexicon->prefixes, (chl_pronunciation_prefix){0});
}

static chl_status add_line(void *context, const chl_lines *lines) {
  chl_alignment_lexicon *lexicon = context;
  if (lines->fields.size < 2) {
    return chl_fail(CHL_FORMAT, "expected a word's id twice and its phones, as in \"7 7 12 30\"");
  }
  int32_t word, output_word, node = CHL_EMPTY_PREFIX;
  CHL_TRY(chl_lines_int32(&word, lines, 0));
  CHL_TRY(chl_lines_int32(&output_word, lines, 1));
  if (word < -1 || output_word < -1) return chl_fail(CHL_FORMAT, "a word's id is below -1");
  if (word == 0 && lines->fields.size == 2) return chl_fail(CHL_FORMAT, "word 0 needs a phone");
  CHL_TRY(extend(&node, lexicon, word));
  for (size_t i = 2; i < lines->fields.size; i++) {
    int32_t phone;
    CHL_TRY(chl_lines_int32(&phone, lines, i));
    if (phone <= 0) return chl_fail(CHL_FORMAT, "phones start at 1, but this is %d", phone);
    CHL_TRY(extend(&node, lexicon, phone));
  }
  chl_pronunciation_prefix *prefix = &lexicon->prefixes.data[node];
  if (prefix->is_whole && prefix->output_word != output_word) {
    return chl_fail(CHL_FORMAT, "this pronunciation of word %d already becomes word %d", word,
                    prefix->output_word);
  }
  prefix->is_whole = true;
  prefix->output_word = output_word;
  return CHL_OK;
}

chl_status chl_alignment_lexicon_read(chl_alignment_lexicon *out, const char *rxfilename,
                                      uint32_t flags) {
  chl_alignment_lexicon_clear(out);
  chl_status status = chl_read_lines(rxfilename, flags, add_line, out);
  if (status == CHL_OK && out->prefixes.size == 0) {
    status = chl_fail(CHL_FORMAT, "%s: the lexicon is empty", rxfilename);
  }
  if (status != CHL_OK) chl_alignment_lexicon_clear(out);
  return status;
}

void chl_alignment_lexicon_clear(chl_alignment_lexicon *lexicon) {
  chl_intern_clear(&lexicon->branches);
  chl_vec_clear(&lexicon->prefixes);
}
