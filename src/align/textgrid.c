// Praat's TextGrid in its long text form, with the tier names of the Montreal Forced Aligner. A
// tier covers the whole recording, so pauses are intervals with no text.
#include "align/formats.h"

typedef struct {
  chl_frame_span frames;
  const char *text;
} interval;

typedef CHL_VEC(interval) tier;

static chl_status pause_until(tier *intervals, int32_t frame) {
  const int32_t reached = intervals->size > 0 ? intervals->data[intervals->size - 1].frames.end : 0;
  return reached < frame ? chl_vec_push(intervals, (interval){{reached, frame}, ""}) : CHL_OK;
}

static chl_status add_interval(tier *intervals, chl_frame_span frames, const char *text) {
  CHL_TRY(pause_until(intervals, frames.begin));
  return chl_vec_push(intervals, (interval){frames, text});
}

static chl_status fill_tiers(tier *words, tier *phones, const chl_alignment *alignment) {
  for (size_t i = 0; i < alignment->words.size; i++) {
    const chl_aligned_word *word = &alignment->words.data[i];
    if (chl_word_is_spoken(word)) CHL_TRY(add_interval(words, word->frames, word->text));
  }
  for (size_t i = 0; i < alignment->spoken.size; i++) {
    const chl_aligned_unit *unit = &alignment->spoken.data[i];
    CHL_TRY(add_interval(phones, unit->frames, chl_label_name(alignment->units, unit->unit)));
  }
  CHL_TRY(pause_until(words, (int32_t)alignment->labels.size));
  return pause_until(phones, (int32_t)alignment->labels.size);
}

static void write_bounds(chl_output *out, const chl_alignment *alignment, int indent,
                         chl_frame_span frames) {
  chl_output_printf(out, "%*sxmin = ", indent, "");
  chl_write_seconds(out, alignment, frames.begin);
  chl_output_printf(out, "\n%*sxmax = ", indent, "");
  chl_write_seconds(out, alignment, frames.end);
  chl_output_char(out, '\n');
}

static void write_tier(chl_output *out, const chl_alignment *alignment, int number,
                       const char *name, const tier *intervals) {
  chl_output_printf(out, "    item [%d]:\n        class = \"IntervalTier\"\n", number);
  chl_output_printf(out, "        name = \"%s\"\n", name);
  write_bounds(out, alignment, 8, (chl_frame_span){0, (int32_t)alignment->labels.size});
  chl_output_printf(out, "        intervals: size = %zu\n", intervals->size);
  for (size_t i = 0; i < intervals->size; i++) {
    chl_output_printf(out, "        intervals [%zu]:\n", i + 1);
    write_bounds(out, alignment, 12, intervals->data[i].frames);
    chl_output_text(out, "            text = \"");
    for (const char *text = intervals->data[i].text; *text != '\0';) {
      if (*text == '"') chl_output_char(out, '"');
      chl_write_shown_letter(out, &text);
    }
    chl_output_text(out, "\"\n");
  }
}

chl_status chl_write_textgrid(chl_output *out, const chl_aligned_recording *recording) {
  const chl_alignment *alignment = recording->alignment;
  tier words = {0}, phones = {0};
  const chl_status status = fill_tiers(&words, &phones, alignment);
  if (status == CHL_OK) {
    chl_output_text(out, "File type = \"ooTextFile\"\nObject class = \"TextGrid\"\n\n");
    write_bounds(out, alignment, 0, (chl_frame_span){0, (int32_t)alignment->labels.size});
    chl_output_text(out, "tiers? <exists>\nsize = 2\nitem []:\n");
    write_tier(out, alignment, 1, "words", &words);
    write_tier(out, alignment, 2, "phones", &phones);
  }
  chl_vec_clear(&words);
  chl_vec_clear(&phones);
  return status;
}
