#include "search/transcript.h"

#include "base/macros.h"

chl_status chl_transcript_start(chl_transcript *transcript) {
  CHL_TRY(chl_vec_reserve(&transcript->text, 1));
  chl_transcript_go_back(transcript, &(chl_transcript_place){.speech_begin = -1});
  return CHL_OK;
}

void chl_transcript_clear(chl_transcript *transcript) {
  chl_vec_clear(&transcript->words);
  chl_vec_clear(&transcript->text);
  chl_vec_clear(&transcript->units);
}

void chl_transcript_go_back(chl_transcript *transcript, const chl_transcript_place *place) {
  transcript->place = *place;
  transcript->words.size = place->num_words;
  transcript->units.size = place->end_unit;
  transcript->text.size = place->text_length;
  transcript->text.data[place->text_length] = '\0';
}

void chl_transcript_forget_units(chl_transcript *transcript) {
  chl_transcript_place *place = &transcript->place;
  if (place->first_unit == 0) return;
  place->end_unit = transcript->units.size -= place->first_unit;
  memmove(transcript->units.data, transcript->units.data + place->first_unit,
          transcript->units.size * sizeof(int32_t));
  place->first_unit = 0;
}

chl_status chl_transcript_add_frame(chl_transcript *transcript, int32_t input, bool is_speech,
                                    bool spells) {
  chl_transcript_place *place = &transcript->place;
  if (is_speech) {
    if (spells && input != place->last_input) CHL_TRY(chl_vec_push(&transcript->units, input - 1));
    if (place->speech_begin < 0) place->speech_begin = place->num_frames;
    place->speech_end = place->num_frames + 1;
    place->end_unit = transcript->units.size;
  }
  place->last_input = input;
  place->num_frames++;
  return CHL_OK;
}

static chl_status add_word(chl_transcript *transcript, chl_decoded_word word, const char *text) {
  chl_transcript_place *place = &transcript->place;
  if (transcript->words.size > 0) CHL_TRY(chl_vec_push(&transcript->text, ' '));
  word.offset = transcript->text.size;
  word.confidence = NAN;
  CHL_TRY(chl_vec_append(&transcript->text, text, strlen(text) + 1));
  CHL_TRY(chl_vec_push(&transcript->words, word));
  place->text_length = --transcript->text.size;
  place->num_words = transcript->words.size;
  place->speech_begin = -1;
  place->first_unit = place->end_unit;
  return CHL_OK;
}

chl_status chl_transcript_end_word(chl_transcript *transcript, int32_t id, const char *text) {
  const chl_transcript_place *place = &transcript->place;
  chl_decoded_word word = {.begin = place->speech_begin, .end = place->speech_end, .id = id};
  if (word.begin < 0) {  // It is pronounced as silence.
    word.begin = place->num_words > 0 ? transcript->words.data[place->num_words - 1].end : 0;
    word.end = place->num_frames;
  }
  return add_word(transcript, word, text);
}

void chl_transcript_stretch_word(chl_transcript *transcript) {
  if (transcript->words.size == 0) return;
  chl_decoded_word *last = &transcript->words.data[transcript->words.size - 1];
  last->end = CHL_MAX(last->begin, transcript->place.speech_end);
}

chl_status chl_transcript_begin_word(chl_transcript *transcript, int32_t id, const char *text) {
  chl_transcript_stretch_word(transcript);
  const int64_t now = transcript->place.num_frames;
  return add_word(transcript, (chl_decoded_word){.begin = now, .end = now, .id = id}, text);
}
