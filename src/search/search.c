// Feeding a search, and reading its best path.
#include "search/search.h"

#include "base/interrupt.h"
#include "base/macros.h"
#include "base/sized.h"
#include "search/outputs.h"

// The trellis is pruned when it has grown by this many links beyond twice what was last kept. That
// takes linear time in all, and keeps the newest links in the processor's cache.
enum { PRUNING_STEP = 1 << 17 };
enum { FRAMES_BETWEEN_INTERRUPT_CHECKS = 64 };

chl_status chl_search_new(chl_search **out, const chl_decoder *decoder) {
  chl_search *search = *out = chl_alloc_zeroed(1, sizeof *search);
  if (search == NULL) return CHL_NOMEM;
  search->decoder = decoder;
  const chl_status status =
      chl_decoder_has_graph(decoder)
          ? chl_graph_search_new(&search->graph, &decoder->graph, &search->trellis)
          : chl_lexicon_search_new(&search->lexicon, &decoder->vocabulary, &search->trellis);
  if (status != CHL_OK) {
    chl_search_free(search);
    *out = NULL;
  }
  return status;
}

static void forget_lattice(chl_search *search) {
  chl_path_search_free(search->nbest);
  search->nbest = NULL;
  chl_fst_clear(&search->lattice);
  search->has_lattice = false;
}

void chl_search_free(chl_search *search) {
  if (search == NULL) return;
  forget_lattice(search);
  chl_lexicon_search_free(search->lexicon);
  chl_graph_search_free(search->graph);
  chl_trellis_clear(&search->trellis);
  chl_transcript_clear(&search->transcript);
  chl_vec_clear(&search->alignment);
  chl_intern_clear(&search->new_words);
  chl_vec_clear(&search->normalized);
  chl_vec_clear(&search->links);
  chl_vec_clear(&search->spelling);
  chl_free(search);
}

chl_status chl_search_start(chl_search *search, const chl_search_options *options,
                            const chl_boost *boost) {
  const chl_decoder *decoder = search->decoder;
  search->stage = CHL_SEARCH_IDLE;
  search->options = chl_default_search_options(decoder);
  if (options != NULL) {
    CHL_TRY(chl_read_sized(&search->options, options, chl_search_options, room));
  }
  CHL_TRY(chl_check_search_options(&search->options, decoder));
  if (boost != NULL && boost->vocabulary != &decoder->vocabulary) {
    return chl_fail(CHL_INVALID, "the boosted words were made for another decoder");
  }
  search->boost = boost;
  search->num_frames = 0;
  search->is_stuck = search->is_complete = search->is_narrowed = false;
  search->prune_at = PRUNING_STEP;
  search->alignment.size = 0;
  chl_intern_reset(&search->new_words);
  forget_lattice(search);
  CHL_TRY(chl_transcript_start(&search->transcript));
  search->settled = search->transcript.place;
  CHL_TRY(chl_trellis_start(&search->trellis));
  CHL_TRY(search->graph != NULL
              ? chl_graph_search_start(search->graph, &search->options)
              : chl_lexicon_search_start(search->lexicon, &search->options, boost));
  search->stage = CHL_SEARCH_RUNNING;
  return CHL_OK;
}

const char *chl_search_link_word(chl_search *search, int32_t word) {
  const chl_decoder *decoder = search->decoder;
  if (search->graph != NULL) {
    if (chl_symbols_count(&decoder->words) > 0) return chl_symbols_name(&decoder->words, word);
    chl_format_int(search->number, word);
    return search->number;
  }
  const int32_t known = chl_vocabulary_size(&decoder->vocabulary);
  if (word <= known) return chl_vocabulary_word(&decoder->vocabulary, word);
  return chl_intern_key(&search->boost->names, word - known - 1, NULL);
}

chl_status chl_search_spell(chl_search *search, chl_span units) {
  search->spelling.size = 0;
  for (size_t i = 0; i < units.size; i++) {
    const char *text = chl_unit_text(search->decoder->vocabulary.units, units.data[i]);
    CHL_TRY(chl_vec_append(&search->spelling, text, strlen(text)));
  }
  CHL_TRY(chl_vec_push(&search->spelling, '\0'));
  search->spelling.size--;
  return CHL_OK;
}

chl_status chl_search_number_word(int32_t *id, chl_search *search, const char *text,
                                  size_t length) {
  CHL_TRY(chl_intern_add(id, &search->new_words, text, length));
  *id += chl_vocabulary_size(&search->decoder->vocabulary) + 1;
  return CHL_OK;
}

const char *chl_search_word(chl_search *search, int32_t id) {
  if (id <= 0) return NULL;
  const int32_t known = chl_vocabulary_size(&search->decoder->vocabulary);
  if (search->graph != NULL || id <= known) return chl_search_link_word(search, id);
  if (id - known > chl_intern_count(&search->new_words)) return NULL;
  return chl_intern_key(&search->new_words, id - known - 1, NULL);
}

static chl_status read_word(chl_search *search, int32_t word) {
  chl_transcript *transcript = &search->transcript;
  if (search->graph != NULL) {
    return chl_transcript_begin_word(transcript, word, chl_search_link_word(search, word));
  }
  if (word != CHL_SPELLED_WORD) {
    const bool is_new = word > chl_vocabulary_size(&search->decoder->vocabulary);
    return chl_transcript_end_word(transcript, is_new ? CHL_SPELLED_WORD : word,
                                   chl_search_link_word(search, word));
  }
  const chl_transcript_place *place = &transcript->place;
  CHL_TRY(chl_search_spell(search, (chl_span){transcript->units.data + place->first_unit,
                                              place->end_unit - place->first_unit}));
  return chl_transcript_end_word(transcript, word, search->spelling.data);
}

// Makes the transcript that of the best path into `node`. Its inputs go to `alignment`, if any.
static chl_status read_path(chl_search *search, int32_t node, chl_ints *alignment) {
  const chl_decoder *decoder = search->decoder;
  chl_transcript *transcript = &search->transcript;
  chl_transcript_go_back(transcript, &search->settled);
  CHL_TRY(chl_trellis_trace(&search->links, &search->trellis, node));
  for (size_t i = 0; i < search->links.size; i++) {
    chl_link link = search->trellis.links.data[search->links.data[i]];
    if (search->graph != NULL) link = chl_label_link(&decoder->graph, link);
    transcript->place.graph_cost += link.graph;
    transcript->place.acoustic_cost += link.acoustic;
    if (link.word != 0) CHL_TRY(read_word(search, link.word));
    if (link.input == 0) continue;
    const bool is_silent =
        (size_t)link.input < decoder->is_silent.size && decoder->is_silent.data[link.input];
    CHL_TRY(chl_transcript_add_frame(transcript, link.input, !is_silent,
                                     decoder->vocabulary.is_spelled));
    if (alignment != NULL) CHL_TRY(chl_vec_push(alignment, link.input));
  }
  if (search->graph != NULL) chl_transcript_stretch_word(transcript);
  return CHL_OK;
}

// Reads the part of the best path that can no longer change.
static chl_status settle(chl_search *search) {
  const int32_t node = chl_trellis_common_ancestor(&search->trellis);
  CHL_TRY(read_path(search, node, search->options.lattice_beam > 0 ? &search->alignment : NULL));
  chl_transcript_forget_units(&search->transcript);
  search->settled = search->transcript.place;
  search->trellis.settled = node;
  return CHL_OK;
}

chl_status chl_search_prune_if_due(chl_search *search) {
  if (search->trellis.links.size < search->prune_at) return CHL_OK;
  if (search->options.lattice_beam == 0) CHL_TRY(settle(search));
  CHL_TRY(chl_trellis_prune(&search->trellis, search->options.lattice_beam));
  search->prune_at = 2 * search->trellis.links.size + PRUNING_STEP;
  return CHL_OK;
}

static chl_status advance(chl_search *search, const chl_outputs *outputs) {
  for (int32_t frame = 0; frame < outputs->frames && !search->is_stuck; frame++) {
    if ((frame + 1) % FRAMES_BETWEEN_INTERRUPT_CHECKS == 0) CHL_TRY(chl_check_interrupt());
    const float *scores = chl_outputs_frame(outputs, frame);
    const chl_status status = search->graph != NULL
                                  ? chl_graph_search_advance(search->graph, scores)
                                  : chl_lexicon_search_advance(search->lexicon, scores);
    if (chl_failed(status)) return status;
    search->is_stuck = status == CHL_END;
    CHL_TRY(chl_search_prune_if_due(search));
  }
  search->num_frames += outputs->frames;
  return CHL_OK;
}

static chl_status require_running(const chl_search *search) {
  if (search->stage == CHL_SEARCH_RUNNING) return CHL_OK;
  return chl_fail(CHL_INVALID, search->stage == CHL_SEARCH_IDLE ? "the search is not started"
                                                                : "the search is finished");
}

// A failure half way leaves the search fit only to be started again.
static chl_status stop_on_failure(chl_search *search, chl_status status) {
  if (status != CHL_OK) search->stage = CHL_SEARCH_IDLE;
  return status;
}

chl_status chl_search_check_chunk(const chl_search *search, int32_t frames, int32_t columns) {
  const chl_decoder *decoder = search->decoder;
  CHL_TRY(require_running(search));
  if (frames < 0 || columns < 0) return chl_fail(CHL_INVALID, "the outputs have a negative size");
  if (decoder->takes_more_columns && columns >= decoder->num_columns) return CHL_OK;
  const chl_outputs shape = {.frames = frames, .columns = columns};
  return chl_outputs_check_columns(&shape, decoder->num_columns, decoder->column_owner);
}

chl_status chl_search_feed(chl_search *search, const float *outputs, int32_t frames,
                           int32_t columns, size_t stride) {
  CHL_TRY(chl_search_check_chunk(search, frames, columns));
  chl_outputs chunk = {outputs, frames, columns, stride};
  CHL_TRY(chl_outputs_check_values(&chunk, search->num_frames));
  if (chl_search_normalizes(search)) {
    CHL_TRY(chl_outputs_normalize(&chunk, &search->normalized, chl_outputs_form(&chunk)));
  }
  return stop_on_failure(search, advance(search, &chunk));
}

static chl_status number_new_words(chl_search *search) {
  const chl_transcript *transcript = &search->transcript;
  for (size_t i = 0; i < transcript->words.size; i++) {
    chl_decoded_word *word = &transcript->words.data[i];
    if (word->id != CHL_SPELLED_WORD) continue;
    const size_t end = i + 1 < transcript->words.size ? word[1].offset - 1 : transcript->text.size;
    CHL_TRY(chl_search_number_word(&word->id, search, transcript->text.data + word->offset,
                                   end - word->offset));
  }
  return CHL_OK;
}

chl_status chl_search_conclude(chl_search *search, bool can_end) {
  search->is_complete = can_end && !search->is_stuck;
  search->stage = CHL_SEARCH_FINISHED;
  CHL_TRY(settle(search));
  return number_new_words(search);
}

static chl_status finish(chl_search *search) {
  const chl_status status = search->graph != NULL ? chl_graph_search_finish(search->graph)
                                                  : chl_lexicon_search_finish(search->lexicon);
  if (chl_failed(status)) return status;
  if (status == CHL_END) CHL_TRY(chl_trellis_end(&search->trellis, NULL));
  return chl_search_conclude(search, status == CHL_OK);
}

chl_status chl_search_finish(chl_search *search) {
  CHL_TRY(require_running(search));
  return stop_on_failure(search, finish(search));
}

// Reads on past what is settled, to the best token and the word that it is in.
static chl_status read_partial(chl_search *search) {
  const chl_trellis *trellis = &search->trellis;
  CHL_TRY(settle(search));
  size_t best = (size_t)trellis->frontier;
  for (size_t node = best; node < trellis->nodes.size; node++) {
    if (trellis->nodes.data[node].cost < trellis->nodes.data[best].cost) best = node;
  }
  CHL_TRY(read_path(search, (int32_t)best, NULL));
  if (search->lexicon == NULL) return CHL_OK;
  const int32_t word =
      chl_lexicon_search_pending_word(search->lexicon, best - (size_t)trellis->frontier);
  return word != 0 ? read_word(search, word) : CHL_OK;
}

chl_status chl_search_best(chl_hypothesis *out, chl_search *search) {
  chl_hypothesis checked;
  CHL_TRY(chl_read_sized(&checked, out, chl_hypothesis, is_narrowed));
  if (search->stage != CHL_SEARCH_FINISHED) {
    CHL_TRY(require_running(search));
    CHL_TRY(stop_on_failure(search, read_partial(search)));
  }
  const chl_transcript *transcript = &search->transcript;
  *out = (chl_hypothesis){.size = out->size,
                          .text = transcript->text.data,
                          .words = transcript->words.data,
                          .num_words = transcript->words.size,
                          .num_stable = search->settled.num_words,
                          .graph_cost = transcript->place.graph_cost,
                          .acoustic_cost = transcript->place.acoustic_cost,
                          .num_frames = search->num_frames,
                          .num_silent_frames = search->num_frames - transcript->place.speech_end,
                          .is_complete = search->is_complete,
                          .is_narrowed = search->is_narrowed};
  return CHL_OK;
}
