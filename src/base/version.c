#include "chainlat/status.h"

const char *chl_version(void) { return CHL_VERSION; }
