#ifndef CHL_LAT_DOT_TEXT_H
#define CHL_LAT_DOT_TEXT_H

#include "io/output.h"

// Writes any bytes as the inside of a quoted DOT label that shows just them. Those that SVG cannot
// hold (controls, and what is not UTF-8) are shown as \xNN.
void chl_write_dot_text(chl_output *out, const char *text);

#endif
