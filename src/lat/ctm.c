#include "lat/ctm.h"

void chl_write_ctm_line(chl_output *out, const char *key, chl_ctm_line line, int digits) {
  chl_output_printf(out, "%s 1 %.*f %.*f %d", key, digits, line.begin, digits, line.duration,
                    line.label);
  if (line.confidence != NULL) chl_output_printf(out, " %.*f", digits, *line.confidence);
  chl_output_char(out, '\n');
}

void chl_write_ctm(chl_output *out, const char *key, const chl_timed_words *words,
                   chl_ctm_format format) {
  const float shift = format.frame_shift;
  for (size_t i = 0; i < words->size; i++) {
    const chl_timed_word *word = &words->data[i];
    const chl_ctm_line line = {shift * word->begin, shift * (word->end - word->begin), word->word,
                               format.has_confidences ? &word->posterior : NULL};
    chl_write_ctm_line(out, key, line, format.digits);
  }
}

chl_status chl_path_timed_words(chl_timed_words *out, const chl_fst *path, bool keep_silence) {
  out->size = 0;
  if (chl_fst_is_empty(path)) return CHL_OK;
  size_t begin = 0;
  for (int32_t state = path->start; !chl_fst_is_final(path, state);) {
    const chl_arc *arc = chl_arcs_begin(path, state);
    const size_t end = begin + chl_strings_get(&path->strings, arc->weight.string).size;
    if (arc->olabel != CHL_EPSILON || keep_silence) {
      CHL_TRY(chl_vec_push(out, (chl_timed_word){arc->olabel, 1, (float)begin, (float)end}));
    }
    begin = end;
    state = arc->next;
  }
  return CHL_OK;
}
