// An arc of an alignment graph, on the host or on a GPU.
#ifndef CHL_ALIGN_ALIGN_ARC_H
#define CHL_ALIGN_ALIGN_ARC_H

#include <stdint.h>

// What an arc may emit besides a column of the outputs.
enum {
  CHL_NO_COLUMN = -1,     // An epsilon, which takes no frame.
  CHL_ANY_COLUMN = -2,    // Any speech, at the price of filler.h.
  CHL_PAUSE_COLUMN = -3,  // A blank, a separator or silence.
};

typedef struct {
  int32_t next, column;
  int32_t label;  // What a path shows for the frame. Not negative.
  float cost;
} chl_align_arc;

#endif
