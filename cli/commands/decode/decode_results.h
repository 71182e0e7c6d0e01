// What `decode` writes: transcripts or n-best lists, scores, CTM, and lattices with their words.
#ifndef CLI_DECODE_RESULTS_H
#define CLI_DECODE_RESULTS_H

#include "base/options.h"
#include "io/basic.h"
#include "io/table.h"
#include "search/search.h"

typedef struct {
  int32_t nbest;
  const char *scores, *ctm, *lattices, *words;
  float frame_shift;
} cli_result_options;

extern const chl_option cli_result_option_table[];

// A zeroed one is closed.
typedef struct {
  cli_result_options options;
  const chl_vocabulary *vocabulary;
  chl_output text, ctm, words;
  chl_writer *scores, *lattices;
  chl_intern new_words;  // Of all the lattices, numbered after the vocabulary's.
  bool has_written;
  chl_chars key;
} cli_results;

// What has been worked out for one utterance. A zeroed one is empty.
typedef struct {
  chl_hypothesis best;
  chl_tokens texts;
  chl_floats scores;
  chl_fst lattice;
} cli_result;

static inline bool cli_results_need_lattices(const cli_result_options *options) {
  return options->nbest > 0 || *options->ctm != '\0' || *options->lattices != '\0';
}

// Close them even if this fails.
CHL_MUST_USE chl_status cli_results_open(cli_results *out, const cli_result_options *options,
                                         const chl_vocabulary *vocabulary);
// As chl_output_close.
CHL_MUST_USE chl_status cli_results_close(cli_results *results, chl_status status);

// The slow part, for any thread. `search` is finished, and must last until the result is written.
CHL_MUST_USE chl_status cli_result_make(cli_result *out, chl_search *search,
                                        const cli_result_options *options);
CHL_MUST_USE chl_status cli_result_write(cli_results *results, const char *key, cli_result *result,
                                         chl_search *search);
void cli_result_clear(cli_result *result);

#endif
