#ifndef TESTS_SUPPORT_TABLES_H
#define TESTS_SUPPORT_TABLES_H

#include "io/table.h"

// Opens the output first, as commands do. Commands in the specifiers are allowed.
chl_status copy_table(const char *rspecifier, const char *wspecifier, const chl_codec *codec);

#endif
