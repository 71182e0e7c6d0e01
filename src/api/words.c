// A lattice's words: their times, and a picture of them.
#include "api/lang_files.h"
#include "base/log.h"
#include "lat/align_words.h"
#include "lat/draw.h"
#include "lat/graphviz.h"
#include "lat/mbr.h"

static chl_status align(chl_fst *lattice, const chl_transition_model *model,
                        const chl_boundary_table *boundaries) {
  if (model == NULL && boundaries == NULL) return CHL_OK;
  if (model == NULL || boundaries == NULL) {
    return chl_fail(CHL_INVALID, "aligning to words needs both a model and word boundaries");
  }
  chl_align_words_options options;
  chl_options_init(&options, chl_align_words_option_table);
  const char *fault = NULL;
  CHL_TRY(chl_lattice_align_words(&fault, lattice, model, &boundaries->phones, &options));
  if (fault != NULL) chl_warn("a lattice does not divide into words: %s", fault);
  return CHL_OK;
}

static chl_status copy_words(chl_ctm_word **out, size_t *count, const chl_timed_words *words) {
  *out = chl_alloc(words->size, sizeof **out);
  if (*out == NULL) return CHL_NOMEM;
  *count = words->size;
  for (size_t i = 0; i < words->size; i++) {
    const chl_timed_word word = words->data[i];
    (*out)[i] = (chl_ctm_word){word.word, word.posterior, word.begin, word.end};
  }
  return CHL_OK;
}

chl_status chl_lattice_ctm(chl_ctm_word **out, size_t *count, const chl_fst *lattice,
                           const chl_transition_model *model, const chl_boundary_table *boundaries,
                           bool minimum_risk) {
  *out = NULL;
  *count = 0;
  const chl_mbr_options options = {.decode_mbr = minimum_risk};
  chl_fst copy = {0};
  chl_mbr mbr = {0};
  chl_status status = chl_fst_copy(&copy, lattice);
  if (status == CHL_OK) status = align(&copy, model, boundaries);
  if (status == CHL_OK) status = chl_lattice_mbr(&mbr, &copy, NULL, &options);
  if (status == CHL_OK && mbr.caveat != NULL) chl_warn("%s", mbr.caveat);
  if (status == CHL_OK) status = copy_words(out, count, &mbr.words);
  chl_mbr_clear(&mbr);
  chl_fst_clear(&copy);
  return status;
}

static chl_status render(char **out, chl_output *dot, chl_output *svg, chl_fst *lattice,
                         const chl_symbol_table *words) {
  chl_draw_options options;
  chl_options_init(&options, chl_draw_option_table);
  options.acoustic_scale = options.lm_scale = 1;
  CHL_TRY(chl_lattice_draw(dot, lattice, "", words != NULL ? &words->symbols : NULL, &options));
  CHL_TRY(dot->status);
  if (svg != NULL) CHL_TRY(chl_render_svg(svg, dot->buffer.data, dot->buffer.size));
  const chl_bytes *text = svg != NULL ? &svg->buffer : &dot->buffer;
  *out = chl_copy_text((const char *)text->data, text->size);
  return *out != NULL ? CHL_OK : CHL_NOMEM;
}

chl_status chl_lattice_render(char **out, const chl_fst *lattice, const chl_symbol_table *words,
                              int32_t format) {
  *out = NULL;
  if (format != CHL_RENDER_DOT && format != CHL_RENDER_SVG) {
    return chl_fail(CHL_INVALID, "%d is not a format for drawing", format);
  }
  chl_fst copy = {0};
  chl_output dot = {0}, svg = {0};
  chl_status status = chl_fst_copy(&copy, lattice);
  if (status == CHL_OK) {
    status = render(out, &dot, format == CHL_RENDER_SVG ? &svg : NULL, &copy, words);
  }
  chl_fst_clear(&copy);
  return chl_output_close(&svg, chl_output_close(&dot, status));
}
