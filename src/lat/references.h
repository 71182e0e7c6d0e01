// The reference transcripts of a test set, by key, and which of them have been scored.
#ifndef CHL_LAT_REFERENCES_H
#define CHL_LAT_REFERENCES_H

#include "base/intern.h"
#include "lat/edit_distance.h"

// A zeroed set is empty.
typedef struct {
  chl_intern keys;
  chl_ints words;  // Of all the references.
  chl_sizes ends;  // By reference, in `words`.
  CHL_VEC(bool) is_scored;
} chl_references;

// Gives CHL_INVALID if the key is repeated.
CHL_MUST_USE chl_status chl_references_add(chl_references *references, const char *key,
                                           chl_span words);
void chl_references_clear(chl_references *references);

// Lends a key's words, or gives CHL_INVALID if it has no reference.
CHL_MUST_USE chl_status chl_references_find(chl_span *words, const chl_references *references,
                                            const char *key);

// The key must have a reference. Gives CHL_INVALID if it was marked before.
CHL_MUST_USE chl_status chl_references_mark_scored(chl_references *references, const char *key);

// What becomes of a reference that has no hypothesis.
typedef enum { CHL_REFUSE_ABSENT, CHL_SKIP_ABSENT, CHL_DELETE_ABSENT } chl_absence_mode;

// Counts the references that were not scored. CHL_DELETE_ABSENT adds their words, as deletions, to
// each of the `totals`; CHL_REFUSE_ABSENT gives CHL_INVALID, naming the first.
CHL_MUST_USE chl_status chl_references_settle(int64_t *num_absent, chl_wer *totals,
                                              size_t num_totals, const chl_references *references,
                                              chl_absence_mode mode);

#endif
