// Reads an n-gram model in the ARPA format, one entry at a time, lowest order first.
//
// Text before \data\, byte-order marks, CRLF, blank lines, and spaces for tabs make no difference.
// Oddities that leave a usable model get one warning each, with a count.
#ifndef CHL_LM_ARPA_H
#define CHL_LM_ARPA_H

#include "base/intern.h"
#include "io/input.h"

enum { CHL_MAX_LM_ORDER = 255 };

// Costs are negated natural logarithms. They may be negative or plus infinity, but never NaN.
typedef struct {
  int32_t order;
  const int32_t *words;  // Ids in the reader's `words`, oldest first. Lent until the next entry.
  float cost;
  float backoff_cost;  // 0 if the file gives none, or if the order is the highest announced.
} chl_ngram;

typedef struct {
  int32_t order;                             // The highest that the header announces.
  uint64_t announced[CHL_MAX_LM_ORDER + 1];  // By order. They may be wrong: do not size by them.
  chl_intern words;                          // Those of the unigrams so far, in the file's order.
  int32_t sentence_begin, sentence_end;      // The ids of <s> and </s>, or -1.

  chl_input *in;
  chl_chars line;
  struct chl_recent_word *recent_words;
  int recent_bits;
  uint64_t line_number;
  int32_t section;  // The order being read.
  bool has_ended;
  uint64_t found[CHL_MAX_LM_ORDER + 1];
  int32_t ngram[CHL_MAX_LM_ORDER];
  uint64_t num_odd_probabilities, num_misplaced_marks, num_unlisted_words;
} chl_arpa;

// Reads the header. Borrows `in`. Failures name the file and line. Clear the reader in any case.
CHL_MUST_USE chl_status chl_arpa_open(chl_arpa *arpa, chl_input *in);

// Gives the next entry, or CHL_END after \end\; a file without that is an error. Entries with <s>
// or </s> in the middle, or with a word that has no unigram, are dropped. An entry may be repeated,
// and its prefix may be missing.
CHL_MUST_USE chl_status chl_arpa_next(chl_ngram *out, chl_arpa *arpa);

void chl_arpa_clear(chl_arpa *arpa);

#endif
