// Transcripts as people write them: folded, aligned to outputs drawn from their bytes, and written
// in some format.
#include "align/alignment.h"
#include "base/macros.h"
#include "chainlat/table.h"
#include "chainlat/units.h"
#include "table_checks.h"

enum { MAX_BYTES = 48, MAX_FRAMES = 16, COLUMNS = 8 };

static const char *const TOKENS[][COLUMNS] = {
    {"<pad>", "|", "'", "A", "E", "H", "S", "\u00c9"},
    {"<blk>", "\u2581", "\u2581he", "s", "a", "'", "e", "H"}};
static const char *const FORMATS[] = {"ctm", "phones",   "frames",      "textgrid",
                                      "srt", "vtt",      "json",        "mismatches",
                                      "fit", "segments", "segment-text"};

static void check_alignment(const chl_alignment *alignment, bool allows_mismatch,
                            const char *format) {
  int32_t reached = 0;
  for (size_t i = 0; i < alignment->words.size; i++) {
    const chl_aligned_word *word = &alignment->words.data[i];
    fuzz_expect(allows_mismatch || chl_word_is_spoken(word));
    if (!chl_word_is_spoken(word)) continue;
    fuzz_expect(reached <= word->frames.begin && word->frames.begin < word->frames.end);
    fuzz_expect(word->confidence >= 0 && word->confidence <= 1);
    reached = word->frames.end;
  }
  fuzz_expect((size_t)reached <= alignment->labels.size);
  const chl_alignment_style style = {sizeof style, 9, 0.3, 0, allows_mismatch};
  char *text;
  fuzz_expect(chl_alignment_format(&text, alignment, "key", format, &style) == CHL_OK);
  chl_buffer_free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size > MAX_BYTES) return -1;
  float outputs[MAX_FRAMES * COLUMNS];
  const size_t frames = CHL_MIN(size, MAX_FRAMES);
  for (size_t i = 0; i < frames * COLUMNS; i++) {
    outputs[i] = data[i / COLUMNS] % COLUMNS == i % COLUMNS ? 0 : -9;
  }
  const chl_align_options options = {sizeof options, size % 2 == 1, 0.02, size % 3 * 0.04, 4};
  chl_units *units;
  chl_aligner *aligner;
  chl_alignment *alignment;
  char *text = chl_copy_text((const char *)data, size);
  fuzz_expect(chl_units_from_tokens(&units, TOKENS[size / 2 % 2], COLUMNS, NULL) == CHL_OK);
  fuzz_expect(chl_aligner_new(&aligner, units, &options) == CHL_OK);
  const chl_status status = chl_align(&alignment, aligner, outputs, (int32_t)frames, COLUMNS, text);
  fuzz_expect(status == CHL_OK || (status == CHL_INVALID && !options.allow_mismatch));
  const char *format = FORMATS[size % CHL_COUNT(FORMATS)];
  if (status == CHL_OK) check_alignment(alignment, options.allow_mismatch, format);
  chl_alignment_free(alignment);
  chl_aligner_free(aligner);
  chl_units_free(units);
  chl_free(text);
  return 0;
}
