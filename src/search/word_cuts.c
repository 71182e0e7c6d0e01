#include "search/word_cuts.h"

#include "fst/epsilon.h"
#include "fst/sort.h"
#include "lat/aligned.h"
#include "lat/prepare.h"
#include "lat/recut.h"

static chl_frame_mark mark_of(int32_t frame) { return frame & ((1 << CHL_FRAME_MARK_BITS) - 1); }

static bool is_speech(const bool *is_silent, int32_t frame) {
  return !is_silent[frame >> CHL_FRAME_MARK_BITS];
}

// The first frame's mark is that of a word already cut.
static chl_status cut(chl_piece *piece, const void *is_silent, const chl_pending *pending) {
  const int32_t *frames = pending->frames.data;
  const size_t count = pending->frames.size;
  const bool begins_speech = count > 0 && is_speech(is_silent, frames[0]);
  size_t end = count > 0;
  while (end < count && (begins_speech ? mark_of(frames[end]) == CHL_NO_MARK
                                       : mark_of(frames[end]) != CHL_AFTER_SILENT_WORD &&
                                             !is_speech(is_silent, frames[end]))) {
    end++;
  }
  if (end == count && !pending->is_last) return CHL_END;
  const bool is_word =
      begins_speech || end == count || mark_of(frames[end]) == CHL_AFTER_SILENT_WORD;
  if (is_word && pending->words.size == 0 && !pending->is_last) return CHL_END;
  while (begins_speech && !is_speech(is_silent, frames[end - 1])) end--;
  const bool has_word = is_word && pending->words.size > 0;
  *piece = (chl_piece){.label = has_word ? pending->words.data[0] : CHL_HIDDEN_SILENCE,
                       .num_frames = end,
                       .num_words = has_word};
  return CHL_OK;
}

chl_status chl_cut_at_marks(chl_fst *lattice, const bool *is_silent) {
  const char *fault;
  CHL_TRY(chl_lattice_prepare_compact(lattice));
  CHL_TRY(chl_lattice_recut(&fault, lattice, &(chl_cut_rule){.cut = cut, .context = is_silent}));
  CHL_TRY(chl_fst_remove_epsilons(lattice));
  chl_reveal_hidden_labels(lattice);
  for (size_t i = 0; i < lattice->strings.symbols.size; i++) {
    lattice->strings.symbols.data[i] >>= CHL_FRAME_MARK_BITS;
  }
  return chl_fst_top_sort(lattice);
}
