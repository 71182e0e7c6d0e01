// The options that say what a network's columns mean: --tokens, --blank, --lexicon and --units.
#ifndef CLI_UNIT_OPTIONS_H
#define CLI_UNIT_OPTIONS_H

#include "base/options.h"
#include "chainlat/units.h"
#include "lang/units.h"

typedef struct {
  const char *tokens, *blank, *lexicon, *folder;
} cli_unit_options;

extern const chl_option cli_unit_option_table[];

// Release the result with chl_units_free.
CHL_MUST_USE chl_status cli_load_units(chl_units **out, const cli_unit_options *options);

#endif
