// Cuts a recording into segments for training, as Kaldi's `segments` and `text` files.
//
// A segment never spans a mismatch. Between mismatches, dynamic programming finds the cuts of least
// total cost that leave no segment too long. A cut costs 1 + (GOOD_PAUSE / pause)^2, so there are
// few, and they fall in the longest pauses.
#include "align/formats.h"
#include "base/macros.h"

// In seconds. A segment keeps up to PADDING of the pause at each end.
static const double GOOD_PAUSE = 0.3, PADDING = 0.2;

// The best cutting of the words from this one on.
typedef struct {
  chl_frame_span padded;  // The word's frames, were it at a segment's edge.
  double cost;
  size_t end;  // Of the segment that it begins.
} plan;

// Whether word `index` and the one before are both spoken, with no extra speech between.
static bool continues(const chl_alignment *alignment, size_t index) {
  const chl_aligned_word *words = alignment->words.data;
  if (!chl_word_is_spoken(&words[index - 1]) || !chl_word_is_spoken(&words[index])) return false;
  for (int32_t frame = words[index - 1].frames.end; frame < words[index].frames.begin; frame++) {
    if (alignment->labels.data[frame] == CHL_EXTRA_SPEECH) return false;
  }
  return true;
}

static chl_frame_span pad(const chl_alignment *alignment, size_t index) {
  const chl_frame_span word = alignment->unwidened.data[index];
  if (word.begin == word.end) return word;
  const chl_frame_span room = chl_room_around(alignment, index);
  const int32_t padding = (int32_t)round(PADDING / alignment->frame_shift);
  return (chl_frame_span){word.begin - CHL_MIN(padding, word.begin - room.begin),
                          word.end + CHL_MIN(padding, room.end - word.end)};
}

static double cut_cost(const chl_alignment *alignment, size_t before) {
  const chl_frame_span *words = alignment->unwidened.data;
  const double pause = (words[before].begin - words[before - 1].end + 1) * alignment->frame_shift;
  return 1 + GOOD_PAUSE * GOOD_PAUSE / (pause * pause);
}

static bool fits(const chl_aligned_recording *recording, chl_frame_span frames) {
  const double seconds = (frames.end - frames.begin) * recording->alignment->frame_shift;
  return seconds <= recording->style.segment_length + 1e-9;
}

static void plan_cuts(plan *plans, const chl_aligned_recording *recording) {
  const chl_alignment *alignment = recording->alignment;
  size_t stretch_end = alignment->words.size;
  for (size_t begin = stretch_end; begin-- > 0;) {
    plan *best = &plans[begin];
    *best = (plan){pad(alignment, begin), INFINITY, begin + 1};
    for (size_t end = begin + 1; end <= stretch_end; end++) {
      const chl_frame_span frames = {best->padded.begin, plans[end - 1].padded.end};
      if (end > begin + 1 && !fits(recording, frames)) break;
      const double cost = end == stretch_end ? 0 : cut_cost(alignment, end) + plans[end].cost;
      if (cost <= best->cost) best->cost = cost, best->end = end;
    }
    if (begin > 0 && !continues(alignment, begin)) stretch_end = begin;
  }
}

static void write_line(chl_output *out, const chl_aligned_recording *recording, size_t begin,
                       size_t end, chl_frame_span frames, bool is_text) {
  const chl_alignment *alignment = recording->alignment;
  // Milliseconds, padded so that the names sort as the times do.
  const double step = alignment->frame_shift * 1000;
  chl_output_printf(out, "%s-%09.0f-%09.0f", recording->key, frames.begin * step,
                    frames.end * step);
  if (is_text) {
    const chl_tokens *words = recording->style.fold_text ? &alignment->folded : &alignment->written;
    for (size_t i = begin; i < end; i++) {
      if (*chl_tokens_at(words, i) != '\0') chl_output_printf(out, " %s", chl_tokens_at(words, i));
    }
  } else {
    chl_output_printf(out, " %s ", recording->key);
    chl_write_seconds(out, alignment, frames.begin);
    chl_output_char(out, ' ');
    chl_write_seconds(out, alignment, frames.end);
  }
  chl_output_char(out, '\n');
}

static chl_status write_lines(chl_output *out, const chl_aligned_recording *recording,
                              bool is_text) {
  const chl_alignment *alignment = recording->alignment;
  plan *plans = chl_alloc(alignment->words.size, sizeof *plans);
  if (plans == NULL) return CHL_NOMEM;
  plan_cuts(plans, recording);
  for (size_t begin = 0; begin < alignment->words.size; begin = plans[begin].end) {
    const size_t end = plans[begin].end;
    const chl_frame_span frames = {plans[begin].padded.begin, plans[end - 1].padded.end};
    if (frames.begin == frames.end || !fits(recording, frames)) continue;
    if (chl_mean_confidence(alignment, begin, end) < recording->style.min_confidence) continue;
    write_line(out, recording, begin, end, frames, is_text);
  }
  chl_free(plans);
  return CHL_OK;
}

chl_status chl_write_segments(chl_output *out, const chl_aligned_recording *recording) {
  return write_lines(out, recording, false);
}

chl_status chl_write_segment_text(chl_output *out, const chl_aligned_recording *recording) {
  return write_lines(out, recording, true);
}
