// Finds what a mistyped command or option was probably meant to be.
#ifndef CLI_SUGGEST_H
#define CLI_SUGGEST_H

#include <stddef.h>

enum { CLI_NAME_SIZE = 64 };

typedef struct {
  const char *typed;
  char best[CLI_NAME_SIZE];  // Empty until a candidate is near enough.
  size_t distance;
} cli_suggestion;

void cli_suggestion_offer(cli_suggestion *suggestion, const char *candidate);

#endif
