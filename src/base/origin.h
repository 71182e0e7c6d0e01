// The file that an object came from, for the messages of whatever later disagrees with it.
#ifndef CHL_BASE_ORIGIN_H
#define CHL_BASE_ORIGIN_H

#include <stdio.h>

// " (name)", to follow a noun, as in "the model%s". A zeroed one adds nothing.
typedef struct {
  char text[400];
} chl_origin;

static inline void chl_origin_set(chl_origin *origin, const char *name) {
  snprintf(origin->text, sizeof origin->text, " (%.*s)", (int)sizeof origin->text - 4, name);
}

#endif
