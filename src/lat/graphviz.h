// Turning DOT into SVG with Graphviz's `dot`, found on the PATH and run without a shell.
#ifndef CHL_LAT_GRAPHVIZ_H
#define CHL_LAT_GRAPHVIZ_H

#include "io/output.h"

// Adds the picture to the output's buffer. Gives CHL_UNSUPPORTED if Graphviz is not installed.
CHL_MUST_USE chl_status chl_render_svg(chl_output *out, const void *dot, size_t size);

#endif
