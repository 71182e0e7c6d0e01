#include "commands/decode/decode_results.h"

#include "frame/command.h"
#include "lat/lattice_io.h"

const chl_option cli_result_option_table[] = {
    CHL_OPTION_IN(cli_result_options, nbest, "nbest", "0", 0, 1000000,
                  "Print up to this many transcripts of each utterance, as key-1, key-2 and so on"),
    CHL_OPTION(cli_result_options, scores, "scores", "",
               "A wspecifier for each printed line's log-probability, as weighted in the search"),
    CHL_OPTION(cli_result_options, ctm, "ctm", "",
               "A file for the words' times and confidences; - prints them instead of transcripts"),
    CHL_OPTION_IN(cli_result_options, frame_shift, "frame-shift", "0", 0, 1000,
                  "Seconds a frame, for --ctm; 0 means 0.02 for CTC and 0.03 for a chain model"),
    CHL_OPTION(cli_result_options, lattices, "lattices", "",
               "A wspecifier for lattices, whose costs are weighted as in the search"),
    CHL_OPTION(cli_result_options, words, "write-words", "",
               "A file for the symbol table of those lattices"),
    {0},
};

static bool prints_text(const cli_result_options *options) {
  const size_t length = strlen(options->lattices);
  const bool prints_lattices = length >= 2 && strcmp(options->lattices + length - 2, ":-") == 0;
  return strcmp(options->ctm, "-") != 0 && !prints_lattices;
}

static chl_status open_optional(chl_output *out, const char *name) {
  return *name != '\0' ? chl_output_open(out, name, CLI_IO_FLAGS) : CHL_OK;
}

chl_status cli_results_open(cli_results *out, const cli_result_options *options,
                            const chl_vocabulary *vocabulary) {
  *out = (cli_results){.options = *options, .vocabulary = vocabulary};
  if (options->frame_shift == 0) {
    out->options.frame_shift = vocabulary->units->topology == CHL_UNITS_CTC ? 0.02F : 0.03F;
  }
  CHL_TRY(open_optional(&out->text, prints_text(options) ? "-" : ""));
  CHL_TRY(open_optional(&out->ctm, options->ctm));
  CHL_TRY(open_optional(&out->words, options->words));
  CHL_TRY(chl_writer_open(&out->scores, options->scores, &chl_float_codec, CLI_IO_FLAGS));
  return chl_writer_open(&out->lattices, options->lattices, &chl_compact_lattice_codec,
                         CLI_IO_FLAGS);
}

static chl_status write_words(cli_results *results) {
  const int32_t known = chl_vocabulary_size(results->vocabulary);
  const int32_t count = known + chl_intern_count(&results->new_words);
  chl_output_text(&results->words, "<eps> 0\n");
  for (int32_t id = 1; id <= count; id++) {
    const char *word = id <= known ? chl_vocabulary_word(results->vocabulary, id)
                                   : chl_intern_key(&results->new_words, id - known - 1, NULL);
    if (strcmp(word, "<eps>") != 0) chl_output_printf(&results->words, "%s %d\n", word, id);
    CHL_TRY(chl_output_commit(&results->words));
  }
  return CHL_OK;
}

chl_status cli_results_close(cli_results *results, chl_status status) {
  // The lattices written before a failure need their words too.
  if (results->words.sink != NULL && (status == CHL_OK || results->has_written)) {
    chl_failure failure = {0};
    chl_failure_keep(&failure, status);
    chl_failure_keep(&failure, chl_output_close(&results->words, write_words(results)));
    status = chl_failure_raise(&failure);
  }
  status = chl_output_close(&results->words, status);
  status = chl_writer_close(results->lattices, status);
  status = chl_writer_close(results->scores, status);
  status = chl_output_close(&results->ctm, status);
  chl_intern_clear(&results->new_words);
  chl_vec_clear(&results->key);
  return chl_output_close(&results->text, status);
}

static chl_status add_text(cli_result *result, const char *text, double cost) {
  CHL_TRY(chl_tokens_add(&result->texts, text, strlen(text)));
  return chl_vec_push(&result->scores, (float)(0 - cost));
}

chl_status cli_result_make(cli_result *out, chl_search *search, const cli_result_options *options) {
  out->texts.text.size = out->texts.starts.size = out->scores.size = 0;
  out->best.size = sizeof out->best;
  if (*options->ctm != '\0') CHL_TRY(chl_search_find_confidences(search));
  if (*options->lattices != '\0') CHL_TRY(chl_search_lattice(&out->lattice, search));
  CHL_TRY(chl_search_best(&out->best, search));
  if (options->nbest == 0) {
    return add_text(out, out->best.text, out->best.graph_cost + out->best.acoustic_cost);
  }
  for (int32_t i = 0; i < options->nbest; i++) {
    const char *text;
    double graph_cost, acoustic_cost;
    const chl_status status = chl_search_next_best(&text, &graph_cost, &acoustic_cost, search);
    if (status != CHL_OK) return status == CHL_END ? CHL_OK : status;
    CHL_TRY(add_text(out, text, graph_cost + acoustic_cost));
  }
  return CHL_OK;
}

static chl_status write_text(cli_results *results, const char *key, const cli_result *result,
                             size_t rank) {
  char suffix[CHL_NUMBER_SIZE + 1] = "";
  if (results->options.nbest > 0) {
    suffix[0] = '-';
    chl_format_int(suffix + 1, (int64_t)rank + 1);
  }
  CHL_TRY(chl_vec_assign(&results->key, key, strlen(key)));
  CHL_TRY(chl_vec_append(&results->key, suffix, strlen(suffix) + 1));
  CHL_TRY(chl_writer_put(results->scores, results->key.data, &result->scores.data[rank]));
  if (results->text.sink == NULL) return CHL_OK;
  const char *text = chl_tokens_at(&result->texts, rank);
  chl_output_text(&results->text, results->key.data);
  if (*text != '\0') chl_output_char(&results->text, ' ');
  chl_output_text(&results->text, text);
  chl_output_char(&results->text, '\n');
  return chl_output_commit(&results->text);
}

static chl_status write_ctm(cli_results *results, const char *key, const chl_hypothesis *best,
                            chl_search *search) {
  const double shift = results->options.frame_shift;
  for (size_t i = 0; i < best->num_words; i++) {
    const chl_decoded_word *word = &best->words[i];
    chl_output_printf(&results->ctm, "%s 1 %.3f %.3f %s %.3f\n", key, shift * (double)word->begin,
                      shift * (double)(word->end - word->begin), chl_search_word(search, word->id),
                      word->confidence);
  }
  return chl_output_commit(&results->ctm);
}

// A search numbers new words for its utterance alone; the table numbers them for all.
static chl_status renumber_new_words(cli_results *results, chl_fst *lattice, chl_search *search) {
  const int32_t known = chl_vocabulary_size(results->vocabulary);
  for (size_t i = 0; i < chl_fst_num_arcs(lattice); i++) {
    chl_arc *arc = &lattice->arcs[i];
    if (arc->olabel <= known) continue;
    const char *word = chl_search_word(search, arc->olabel);
    int32_t id;
    CHL_TRY(chl_intern_add(&id, &results->new_words, word, strlen(word)));
    arc->ilabel = arc->olabel = known + 1 + id;
  }
  return CHL_OK;
}

chl_status cli_result_write(cli_results *results, const char *key, cli_result *result,
                            chl_search *search) {
  results->has_written = true;
  for (size_t i = 0; i < result->scores.size; i++) CHL_TRY(write_text(results, key, result, i));
  if (results->ctm.sink != NULL) CHL_TRY(write_ctm(results, key, &result->best, search));
  if (results->lattices == NULL) return CHL_OK;
  CHL_TRY(renumber_new_words(results, &result->lattice, search));
  return chl_writer_put(results->lattices, key, &result->lattice);
}

void cli_result_clear(cli_result *result) {
  chl_tokens_clear(&result->texts);
  chl_vec_clear(&result->scores);
  chl_fst_clear(&result->lattice);
}
