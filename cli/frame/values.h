// The values of options that need more than their type checks. Each failure is CHL_INVALID, and
// names the option, which is given here without its dashes.
#ifndef CLI_VALUES_H
#define CLI_VALUES_H

#include <stdbool.h>

#include "base/vec.h"

// Finds the place of `text` among the `count` words that the option takes.
CHL_MUST_USE chl_status cli_find_choice(int32_t *out, const char *option, const char *text,
                                        const char *const *choices, size_t count);

// Appends the ids of a list such as "1:2:3", which may be empty. None may be below `least`.
CHL_MUST_USE chl_status cli_parse_ids(chl_ints *out, const char *option, const char *text,
                                      int32_t least);

// Fails unless the scale is finite and, if it must be `invertible`, not zero.
CHL_MUST_USE chl_status cli_check_scale(const char *option, float scale, bool invertible);

// Settles the two ways in which Kaldi lets the acoustic scale be given.
CHL_MUST_USE chl_status cli_choose_acoustic_scale(float *scale, float inverse);

#endif
