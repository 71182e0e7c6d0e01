// A dictionary folder. The bits of the first byte choose the options and the lexicon's name; the
// files follow in the order of `names`, parted by bytes of 1.
#include <stdio.h>
#include <unistd.h>

#include "base/macros.h"
#include "graph_checks.h"
#include "io/folder.h"
#include "lang/lexicon_fst.h"

static const char *const lexicons[] = {"lexiconp.txt", "lexicon.txt", "lexiconp_silprob.txt"};
static const char *names[] = {NULL,
                              "silence_phones.txt",
                              "nonsilence_phones.txt",
                              "optional_silence.txt",
                              "extra_questions.txt",
                              "silprob.txt",
                              "unknown_word",
                              "symbols"};
static char folder[] = "/tmp/chainlat-fuzz-XXXXXX";

static void remove_folder(void) { rmdir(folder); }

static void write_files(const uint8_t *data, const uint8_t *end) {
  for (size_t i = 0; i < CHL_COUNT(names); i++) {
    const uint8_t *stop = data;
    while (stop != end && *stop != 1) stop++;
    const chl_path path = chl_join_path(folder, names[i]);
    FILE *file = fopen(path.text, "wb");
    fuzz_expect(file != NULL);
    fwrite(data, 1, (size_t)(stop - data), file);
    fclose(file);
    data = stop + (stop != end);
  }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size == 0) return 0;
  if (names[0] == NULL) fuzz_expect(mkdtemp(folder) != NULL && atexit(remove_folder) == 0);
  const unsigned choice = data[0];
  names[0] = lexicons[choice % 4 % 3];
  write_files(data + 1, data + size);
  const chl_path graph = chl_join_path(folder, "unknown_word");
  const chl_path symbols = chl_join_path(folder, "symbols");
  const chl_lang_options options = {.marks_positions = choice & 4,
                                    .silence_probability = choice & 8 ? 0 : 0.5F,
                                    .phone_table = "",
                                    .unknown_word_fst = choice & 16 ? graph.text : "",
                                    .word_disambiguation = choice & 32 ? symbols.text : "",
                                    .num_extra_disambiguation = 1};
  chl_lang lang = {0};
  chl_fst lexicon = {0};
  if (chl_lang_make(&lang, folder, "<unk>", &options) == CHL_OK) {
    fuzz_expect(chl_make_lexicon_fst(&lexicon, &lang, choice & 64) == CHL_OK);
    fuzz_expect(chl_fst_check_costs(&lexicon) == CHL_OK);
    fuzz_check_graph(&lexicon);
  }
  chl_fst_clear(&lexicon);
  chl_lang_clear(&lang);
  for (size_t i = 0; i < CHL_COUNT(names); i++) {
    const chl_path path = chl_join_path(folder, names[i]);
    unlink(path.text);
  }
  return 0;
}
