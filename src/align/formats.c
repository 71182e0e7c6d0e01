// The formats that have a line for each word or recording, and the table of all formats.
#include "align/formats.h"

#include <strings.h>

#include "base/letters.h"
#include "base/macros.h"
#include "base/sized.h"
#include "io/json.h"

enum { DEFAULT_LINE_LENGTH = 42, DEFAULT_SEGMENT_LENGTH = 15, MAX_SEGMENT_LENGTH = 600 };

void chl_write_seconds(chl_output *out, const chl_alignment *alignment, int32_t frames) {
  int decimals = 2;
  for (double steps = alignment->frame_shift * 100; decimals < 6; steps *= 10, decimals++) {
    if (fabs(steps - round(steps)) < 1e-6 * steps) break;
  }
  chl_output_printf(out, "%.*f", decimals, frames * alignment->frame_shift);
}

void chl_write_shown_letter(chl_output *out, const char **text) {
  const char *begin = *text;
  if (chl_next_letter(text) < ' ') {
    chl_output_text(out, "\xef\xbf\xbd");
  } else {
    chl_output_write(out, begin, (size_t)(*text - begin));
  }
}

static void write_start_and_duration(chl_output *out, const chl_alignment *alignment,
                                     chl_frame_span frames) {
  chl_write_seconds(out, alignment, frames.begin);
  chl_output_char(out, ' ');
  chl_write_seconds(out, alignment, frames.end - frames.begin);
}

static void write_ctm_line(chl_output *out, const chl_aligned_recording *recording,
                           chl_frame_span frames, const char *text, float confidence) {
  chl_output_printf(out, "%s 1 ", recording->key);
  write_start_and_duration(out, recording->alignment, frames);
  chl_output_printf(out, " %s %.3f\n", text, confidence);
}

static chl_status write_words(chl_output *out, const chl_aligned_recording *recording) {
  for (size_t i = 0; i < recording->alignment->words.size; i++) {
    const chl_aligned_word *word = &recording->alignment->words.data[i];
    if (!chl_word_is_spoken(word)) continue;
    write_ctm_line(out, recording, word->frames, word->text, word->confidence);
  }
  return CHL_OK;
}

static chl_status write_units(chl_output *out, const chl_aligned_recording *recording) {
  const chl_alignment *alignment = recording->alignment;
  for (size_t i = 0; i < alignment->spoken.size; i++) {
    const chl_aligned_unit *unit = &alignment->spoken.data[i];
    write_ctm_line(out, recording, unit->frames, chl_label_name(alignment->units, unit->unit),
                   unit->confidence);
  }
  return CHL_OK;
}

static chl_status write_frames(chl_output *out, const chl_aligned_recording *recording) {
  const chl_alignment *alignment = recording->alignment;
  chl_output_text(out, recording->key);
  for (size_t frame = 0; frame < alignment->labels.size; frame++) {
    chl_output_char(out, ' ');
    chl_output_text(out, chl_label_name(alignment->units, alignment->labels.data[frame]));
  }
  chl_output_char(out, '\n');
  return CHL_OK;
}

// Writes the extra speech from `*next` on that begins before `frame`.
static void write_extra_before(chl_output *out, const chl_aligned_recording *recording,
                               size_t *next, int32_t frame) {
  const chl_alignment *alignment = recording->alignment;
  for (; *next < alignment->extra.size && alignment->extra.data[*next].begin < frame; ++*next) {
    chl_output_printf(out, "%s extra ", recording->key);
    write_start_and_duration(out, alignment, alignment->extra.data[*next]);
    chl_output_char(out, '\n');
  }
}

chl_status chl_write_mismatches(chl_output *out, const chl_aligned_recording *recording) {
  const chl_alignment *alignment = recording->alignment;
  const chl_aligned_word *words = alignment->words.data;
  size_t next_extra = 0;
  for (size_t i = 0; i < alignment->words.size; i++) {
    if (chl_word_is_spoken(&words[i])) continue;
    write_extra_before(out, recording, &next_extra, words[i].frames.begin);
    chl_output_printf(out, "%s missing ", recording->key);
    chl_write_seconds(out, alignment, words[i].frames.begin);
    chl_output_printf(out, " %zu", i);
    for (; i < alignment->words.size && !chl_word_is_spoken(&words[i]); i++) {
      chl_output_printf(out, " %s", words[i].text);
    }
    chl_output_char(out, '\n');
  }
  write_extra_before(out, recording, &next_extra, INT32_MAX);
  return CHL_OK;
}

chl_status chl_write_fit(chl_output *out, const chl_aligned_recording *recording) {
  const chl_alignment *alignment = recording->alignment;
  const chl_aligned_word *worst = NULL;
  size_t missing = 0;
  for (size_t i = 0; i < alignment->words.size; i++) {
    const chl_aligned_word *word = &alignment->words.data[i];
    missing += !chl_word_is_spoken(word);
    if (chl_word_is_wildcard(alignment, word)) continue;
    if (worst == NULL || word->confidence < worst->confidence) worst = word;
  }
  int32_t extra = 0;
  for (size_t i = 0; i < alignment->extra.size; i++) {
    extra += alignment->extra.data[i].end - alignment->extra.data[i].begin;
  }
  chl_output_printf(out, "%s %.3f %.3f %zu %zu ", recording->key, alignment->misfit,
                    chl_mean_confidence(alignment, 0, alignment->words.size), alignment->words.size,
                    missing);
  chl_write_seconds(out, alignment, extra);
  chl_output_printf(out, " %s\n", worst != NULL ? worst->text : "-");
  return CHL_OK;
}

static void write_json_times(chl_output *out, const chl_alignment *alignment,
                             chl_frame_span frames) {
  chl_output_text(out, "\"start\": ");
  chl_write_seconds(out, alignment, frames.begin);
  chl_output_text(out, ", \"end\": ");
  chl_write_seconds(out, alignment, frames.end);
}

// Begins an object in a list.
static void open_json_item(chl_output *out, bool is_first, const char *field, const char *text) {
  chl_output_printf(out, "%s{\"%s\": ", is_first ? "" : ", ", field);
  chl_output_json_string(out, text);
  chl_output_text(out, ", ");
}

static void write_json_word(chl_output *out, const chl_alignment *alignment,
                            const chl_aligned_word *word) {
  write_json_times(out, alignment, word->frames);
  chl_output_printf(out, ", \"confidence\": %.3f, \"units\": [", word->confidence);
  for (int32_t i = 0; i < word->num_units; i++) {
    const chl_aligned_unit *unit = &alignment->spoken.data[word->first_unit + i];
    open_json_item(out, i == 0, "unit", chl_label_name(alignment->units, unit->unit));
    write_json_times(out, alignment, unit->frames);
    chl_output_printf(out, ", \"confidence\": %.3f}", unit->confidence);
  }
  chl_output_text(out, "], ");
}

static void write_json_words(chl_output *out, const chl_alignment *alignment, bool spoken) {
  chl_output_printf(out, ", \"%s\": [", spoken ? "words" : "missing");
  for (size_t i = 0, written = 0; i < alignment->words.size; i++) {
    const chl_aligned_word *word = &alignment->words.data[i];
    if (chl_word_is_spoken(word) != spoken) continue;
    open_json_item(out, written++ == 0, "word", word->text);
    if (spoken) write_json_word(out, alignment, word);
    chl_output_printf(out, "\"index\": %zu}", i);
  }
  chl_output_char(out, ']');
}

static chl_status write_json(chl_output *out, const chl_aligned_recording *recording) {
  const chl_alignment *alignment = recording->alignment;
  open_json_item(out, true, "key", recording->key);
  chl_output_text(out, "\"duration\": ");
  chl_write_seconds(out, alignment, (int32_t)alignment->labels.size);
  chl_output_printf(out, ", \"score\": %.4f, \"confidence\": %.3f, \"misfit\": %.3f",
                    alignment->score, chl_mean_confidence(alignment, 0, alignment->words.size),
                    alignment->misfit);
  write_json_words(out, alignment, true);
  write_json_words(out, alignment, false);
  chl_output_text(out, ", \"extra\": [");
  for (size_t i = 0; i < alignment->extra.size; i++) {
    chl_output_text(out, i == 0 ? "{" : ", {");
    write_json_times(out, alignment, alignment->extra.data[i]);
    chl_output_char(out, '}');
  }
  chl_output_text(out, "]}\n");
  return CHL_OK;
}

static const chl_alignment_form FORMS[] = {
    {"ctm", "words", "ctm", false, write_words},
    {"phones", "letters", "ctm", false, write_units},
    {"frames", "labels", "txt", false, write_frames},
    {"textgrid", "praat", "TextGrid", true, chl_write_textgrid},
    {"srt", "subrip", "srt", true, chl_write_srt},
    {"vtt", "webvtt", "vtt", true, chl_write_webvtt},
    {"json", "jsonl", "json", false, write_json},
    {"mismatches", NULL, "txt", false, chl_write_mismatches},
    {"fit", NULL, "txt", false, chl_write_fit},
    {"segments", NULL, "txt", false, chl_write_segments},
    {"segment-text", NULL, "txt", false, chl_write_segment_text},
};

chl_status chl_find_alignment_form(const chl_alignment_form **out, const char *name) {
  char names[128] = "";
  for (*out = FORMS; *out < FORMS + CHL_COUNT(FORMS); ++*out) {
    const chl_alignment_form *form = *out;
    if (strcasecmp(name, form->name) == 0) return CHL_OK;
    if (form->other_name != NULL && strcasecmp(name, form->other_name) == 0) return CHL_OK;
    const size_t used = strlen(names);
    snprintf(names + used, sizeof names - used, "%s%s", used > 0 ? ", " : "", form->name);
  }
  return chl_fail(CHL_INVALID, "the format \"%.100s\" is not one of %s", name, names);
}

static chl_status read_style(chl_alignment_style *out, const chl_alignment_style *given) {
  CHL_TRY(chl_read_sized(out, given, chl_alignment_style, fold_text));
  if (out->line_length == 0) out->line_length = DEFAULT_LINE_LENGTH;
  if (out->segment_length == 0) out->segment_length = DEFAULT_SEGMENT_LENGTH;
  if (out->line_length < 0) return chl_fail(CHL_INVALID, "the line length must be positive");
  if (!(out->segment_length > 0 && out->segment_length <= MAX_SEGMENT_LENGTH)) {
    return chl_fail(CHL_INVALID,
                    "the segment length must be above 0 and at most %d seconds, not %g",
                    MAX_SEGMENT_LENGTH, out->segment_length);
  }
  if (out->min_confidence >= 0 && out->min_confidence <= 1) return CHL_OK;
  return chl_fail(CHL_INVALID, "a confidence is from 0 to 1, not %g", out->min_confidence);
}

chl_status chl_alignment_format(char **text, const chl_alignment *alignment, const char *key,
                                const char *format, const chl_alignment_style *style) {
  *text = NULL;
  const chl_alignment_form *form;
  chl_aligned_recording recording = {.alignment = alignment, .key = key};
  CHL_TRY(chl_find_alignment_form(&form, format));
  CHL_TRY(read_style(&recording.style, style));
  if (*key == '\0' || strpbrk(key, " \t\n\v\f\r") != NULL) {
    return chl_fail(CHL_INVALID, "the key \"%.200s\" is not one word", key);
  }
  chl_output out = {0};
  chl_status status = form->write(&out, &recording);
  chl_output_char(&out, '\0');
  if (status == CHL_OK) status = out.status;
  if (status == CHL_OK) {
    *text = (char *)out.buffer.data;
  } else {
    chl_vec_clear(&out.buffer);
  }
  return status;
}
