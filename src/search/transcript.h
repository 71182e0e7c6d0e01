// The words of a best path, read link by link, so that a stream can forget the links.
#ifndef CHL_SEARCH_TRANSCRIPT_H
#define CHL_SEARCH_TRANSCRIPT_H

#include "chainlat/decoder.h"
#include "search/trellis.h"

// How far the reading has got. Putting back an earlier one forgets what was read since.
typedef struct {
  size_t num_words, text_length;
  int64_t num_frames;
  int64_t speech_begin, speech_end;  // Since the last word; the begin is -1 if there was none.
  size_t first_unit, end_unit;       // Of `units`: what spells the word under way.
  int32_t last_input;
  double graph_cost, acoustic_cost;
} chl_transcript_place;

// A zeroed one is ready to be started.
typedef struct {
  chl_transcript_place place;
  CHL_VEC(chl_decoded_word) words;
  chl_chars text;
  chl_ints units;
} chl_transcript;

CHL_MUST_USE chl_status chl_transcript_start(chl_transcript *transcript);
void chl_transcript_clear(chl_transcript *transcript);
void chl_transcript_go_back(chl_transcript *transcript, const chl_transcript_place *place);

// Lets go of the units of finished words. No earlier place can then be gone back to.
void chl_transcript_forget_units(chl_transcript *transcript);

// Takes a frame. If it is speech, its input may be a unit of the word under way.
CHL_MUST_USE chl_status chl_transcript_add_frame(chl_transcript *transcript, int32_t input,
                                                 bool is_speech, bool spells);

// Adds the word that the speech since the last one was.
CHL_MUST_USE chl_status chl_transcript_end_word(chl_transcript *transcript, int32_t id,
                                                const char *text);

// For graphs, whose labels come early in a word: adds one that lasts to the end of the speech
// before the next.
CHL_MUST_USE chl_status chl_transcript_begin_word(chl_transcript *transcript, int32_t id,
                                                  const char *text);
// Sets the end of the word last begun.
void chl_transcript_stretch_word(chl_transcript *transcript);

#endif
