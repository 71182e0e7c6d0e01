// The boosted words of `decode`: one list for all utterances, and more for some of them.
#ifndef CLI_DECODE_BOOSTS_H
#define CLI_DECODE_BOOSTS_H

#include "base/options.h"
#include "io/basic.h"
#include "search/boost.h"

typedef struct {
  const char *file, *keyed_file;
  float weight;
} cli_boost_options;

extern const chl_option cli_boost_option_table[];

// A zeroed one is empty.
typedef struct {
  float weight;
  chl_boost common;
  chl_tokens lines;  // The common list's, and then the others.
  size_t num_common;
  chl_intern keys;
  chl_ints first_line, last_line;  // By key.
  chl_ints next_line;              // By line after the common ones; -1 ends a key's.
} cli_boosts;

CHL_MUST_USE chl_status cli_boosts_read(cli_boosts *out, const cli_boost_options *options,
                                        const chl_vocabulary *vocabulary);
void cli_boosts_clear(cli_boosts *boosts);

// Lends the key's list, or NULL if it has none. One with entries of its own is built in `own`.
CHL_MUST_USE chl_status cli_boosts_find(const chl_boost **out, chl_boost *own,
                                        const cli_boosts *boosts, const char *key);

#endif
