// Reads objects by location: an rxfilename with an optional range, such as "a.ark:17[0:9]".
#ifndef CHL_IO_FETCH_H
#define CHL_IO_FETCH_H

#include "io/codec.h"

// The last file stays open, and the last object that a range was taken of is kept, so that the
// segments of one recording cost one reading. Set `codec` and `flags`; the rest starts as zero.
typedef struct {
  const chl_codec *codec;
  uint32_t flags;
  chl_input in;
  chl_chars name;  // The latest rxfilename, then its range.
  void *whole;
  bool has_whole;  // `whole` is the object at `name`.
} chl_fetcher;

CHL_MUST_USE chl_status chl_fetch(void *object, chl_fetcher *fetcher, const char *location);
void chl_fetcher_clear(chl_fetcher *fetcher);

// The length of a location without its range.
size_t chl_location_length(const char *location);

#endif
