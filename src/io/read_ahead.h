// A thread that fills a few slots ahead of one consumer.
#ifndef CHL_IO_READ_AHEAD_H
#define CHL_IO_READ_AHEAD_H

#include <stdbool.h>

#include "base/error.h"

enum { CHL_READ_AHEAD_SLOTS = 4 };

typedef struct chl_read_ahead chl_read_ahead;

// Fills a slot that the caller owns. Any status but CHL_OK ends the thread.
typedef chl_status chl_slot_filler(void *context, int slot);

CHL_MUST_USE chl_status chl_read_ahead_start(chl_read_ahead **out, chl_slot_filler *fill,
                                             void *context);

// Lends the next filled slot until the next call. After the last, returns what ended the thread.
CHL_MUST_USE chl_status chl_read_ahead_next(int *slot, chl_read_ahead *ahead);

// Waits for the slot being filled, and frees. Returns false in a forked process: the thread was not
// copied, so whatever it was changing is in no known state and must not be touched.
bool chl_read_ahead_stop(chl_read_ahead *ahead);

#endif
