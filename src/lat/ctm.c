#include "lat/ctm.h"

void chl_write_ctm(chl_output *out, const char *key, const chl_timed_words *words,
                   float frame_shift, int digits) {
  for (size_t i = 0; i < words->size; i++) {
    const chl_timed_word *word = &words->data[i];
    chl_output_printf(out, "%s 1 %.*f %.*f %d %.*f\n", key, digits, frame_shift * word->begin,
                      digits, frame_shift * (word->end - word->begin), word->word, digits,
                      word->posterior);
  }
}
