#include "frame/suggest.h"

#include <string.h>

#include "base/macros.h"

// Both names are shorter than CLI_NAME_SIZE.
static size_t spelling_distance(const char *a, const char *b) {
  const size_t b_length = strlen(b);
  size_t row[CLI_NAME_SIZE];
  for (size_t j = 0; j <= b_length; j++) row[j] = j;
  for (; *a != '\0'; a++) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b_length; j++) {
      const size_t substituted = diagonal + (*a != b[j - 1]);
      diagonal = row[j];
      row[j] = CHL_MIN(substituted, CHL_MIN(row[j], row[j - 1]) + 1);
    }
  }
  return row[b_length];
}

void cli_suggestion_offer(cli_suggestion *suggestion, const char *candidate) {
  const size_t length = strlen(suggestion->typed);
  if (length == 0 || length >= CLI_NAME_SIZE || strlen(candidate) >= CLI_NAME_SIZE) return;
  const size_t distance = spelling_distance(suggestion->typed, candidate);
  const int is_part = length >= 3 && strstr(candidate, suggestion->typed) != NULL;
  if (distance > 1 + length / 4 && !is_part) return;
  if (suggestion->best[0] != '\0' && distance >= suggestion->distance) return;
  memcpy(suggestion->best, candidate, strlen(candidate) + 1);
  suggestion->distance = distance;
}
