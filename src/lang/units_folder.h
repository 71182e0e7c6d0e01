// Units as a folder. docs/formats.md describes its files.
#ifndef CHL_LANG_UNITS_FOLDER_H
#define CHL_LANG_UNITS_FOLDER_H

#include "lang/units.h"

CHL_MUST_USE chl_status chl_units_write_folder(const char *folder, const chl_units *units);
// Replaces `out`, which after a failure is fit only for clearing.
CHL_MUST_USE chl_status chl_units_read_folder(chl_units *out, const char *folder);

#endif
