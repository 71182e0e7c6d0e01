// SRT and WebVTT. A cue has one or two lines, of about equal length. It ends at a long pause or
// with a sentence, and otherwise, when it is full, at the best break in its second half.
#include "align/formats.h"
#include "base/letters.h"
#include "base/macros.h"

// In seconds.
static const double LONGEST_CUE = 7, LONG_PAUSE = 0.8, COMMA_WORTH = 0.3;

typedef struct {
  const char *text;
  chl_frame_span frames;
  int64_t offset, length;  // In characters, were all the words on one line.
  double pause;            // After it, in seconds.
} shown_word;

typedef CHL_VEC(shown_word) shown_words;

typedef struct {
  const char *header;
  char decimal_mark;
  void (*write_text)(chl_output *out, const char *text);
} dialect;

// SRT has no escapes. An invisible word joiner keeps players from seeing a tag or a timing line.
static void write_srt_text(chl_output *out, const char *text) {
  while (*text != '\0') {
    const bool is_markup = strchr("<{\\", *text) != NULL || (text[0] == '-' && text[1] == '>');
    chl_write_shown_letter(out, &text);
    if (is_markup) chl_output_text(out, "\xe2\x81\xa0");
  }
}

static void write_webvtt_text(chl_output *out, const char *text) {
  while (*text != '\0') {
    if (strchr("&<>", *text) == NULL) {
      chl_write_shown_letter(out, &text);
    } else {
      chl_output_text(out, *text == '&' ? "&amp;" : *text == '<' ? "&lt;" : "&gt;");
      text++;
    }
  }
}

static chl_status list_words(shown_words *out, const chl_alignment *alignment) {
  int64_t offset = 0;
  for (size_t i = 0, last = 0; i < alignment->words.size; i++) {
    const chl_aligned_word *word = &alignment->words.data[i];
    if (!chl_word_is_spoken(word)) continue;
    if (out->size > 0) {
      const int32_t frames =
          alignment->unwidened.data[i].begin - alignment->unwidened.data[last].end;
      out->data[out->size - 1].pause = frames * alignment->frame_shift;
    }
    int64_t length = 0;
    for (const char *text = word->text; *text != '\0'; length++) chl_next_letter(&text);
    CHL_TRY(chl_vec_push(out, (shown_word){word->text, word->frames, offset, length, INFINITY}));
    offset += length + 1;
    last = i;
  }
  return CHL_OK;
}

// Whether the punctuation that closes the word has one of these marks.
static bool ends_with(const shown_word *word, const char *marks) {
  bool found = false;
  for (const char *text = word->text; *text != '\0';) {
    const int32_t letter = chl_next_letter(&text);
    if (!chl_is_punctuation(letter)) found = false;
    for (const char *mark = marks; *mark != '\0';) found |= chl_next_letter(&mark) == letter;
  }
  return found;
}

static int64_t width(const shown_word *words, size_t begin, size_t end) {
  return begin == end ? 0 : words[end - 1].offset + words[end - 1].length - words[begin].offset;
}

// How many of the words go on the first of two lines, or 0 if two cannot hold them.
static size_t first_line(const shown_word *words, size_t count, int64_t line_length) {
  if (count == 1 || width(words, 0, count) <= line_length) return count;
  size_t best = 0;
  for (size_t split = 1; split < count; split++) {
    const int64_t longer = CHL_MAX(width(words, 0, split), width(words, split, count));
    if (longer <= line_length) best = split, line_length = longer - 1;
  }
  return best;
}

// How many of the words make the next cue.
static size_t cue_size(const shown_word *words, const chl_aligned_recording *recording) {
  const int64_t line_length = recording->style.line_length;
  size_t count = 1;
  for (;; count++) {
    const shown_word *last = &words[count - 1];
    if (last->pause >= LONG_PAUSE) return count;  // So is that after the last word of all.
    // "Mr." ends no sentence, and a cue of one short sentence would flash by.
    const bool may_end = last->length > 4 && width(words, 0, count) >= line_length / 2;
    if (may_end && ends_with(last, ".?!。？！")) return count;
    const int32_t frames = words[count].frames.end - words[0].frames.begin;
    if (frames * recording->alignment->frame_shift > LONGEST_CUE) break;
    if (first_line(words, count + 1, line_length) == 0) break;
  }
  size_t best = count;
  double best_worth = 0;
  for (size_t size = count / 2 + 1; size <= count; size++) {
    const shown_word *last = &words[size - 1];
    const double worth = last->pause + (ends_with(last, ",;:.?!，、") ? COMMA_WORTH : 0);
    if (worth >= best_worth) best = size, best_worth = worth;
  }
  return best;
}

static void write_time(chl_output *out, double seconds, char decimal_mark) {
  const long long ms = llround(seconds * 1000);
  chl_output_printf(out, "%02lld:%02lld:%02lld%c%03lld", ms / 3600000, ms / 60000 % 60,
                    ms / 1000 % 60, decimal_mark, ms % 1000);
}

static void write_cue(chl_output *out, const shown_word *words, size_t count,
                      const chl_aligned_recording *recording, const dialect *form) {
  const double frame_shift = recording->alignment->frame_shift;
  write_time(out, words[0].frames.begin * frame_shift, form->decimal_mark);
  chl_output_text(out, " --> ");
  write_time(out, words[count - 1].frames.end * frame_shift, form->decimal_mark);
  const size_t split = first_line(words, count, recording->style.line_length);
  for (size_t i = 0; i < count; i++) {
    chl_output_char(out, i == 0 || i == split ? '\n' : ' ');
    form->write_text(out, words[i].text);
  }
  chl_output_text(out, "\n\n");
}

static chl_status write_cues(chl_output *out, const chl_aligned_recording *recording,
                             const dialect *form) {
  shown_words words = {0};
  const chl_status status = list_words(&words, recording->alignment);
  chl_output_text(out, form->header);
  for (size_t begin = 0, number = 1; status == CHL_OK && begin < words.size; number++) {
    const size_t count = cue_size(words.data + begin, recording);
    chl_output_printf(out, "%zu\n", number);
    write_cue(out, words.data + begin, count, recording, form);
    begin += count;
  }
  chl_vec_clear(&words);
  return status;
}

chl_status chl_write_srt(chl_output *out, const chl_aligned_recording *recording) {
  return write_cues(out, recording, &(dialect){"", ',', write_srt_text});
}

chl_status chl_write_webvtt(chl_output *out, const chl_aligned_recording *recording) {
  return write_cues(out, recording, &(dialect){"WEBVTT\n\n", '.', write_webvtt_text});
}
