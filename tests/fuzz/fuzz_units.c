// The input as tokens, as a lexicon, as a transcript, and as the units.txt of a folder.
#include <stdio.h>
#include <unistd.h>

#include "chainlat/units.h"
#include "graph_checks.h"
#include "io/folder.h"
#include "table_checks.h"

static void compile(const chl_units *units, const char *transcript) {
  chl_fst numerator = {0};
  int32_t frames, unknown;
  if (chl_units_numerator(&numerator, &frames, &unknown, units, transcript) == CHL_OK) {
    fuzz_check_graph(&numerator);
  }
  chl_fst_clear(&numerator);
}

static void train_with(const char *lexicon, const char *transcript) {
  const chl_units_config config = {
      .size = sizeof config, .topology = CHL_TOPOLOGY_MONOPHONE, .lm_order = 1, .lexicon = lexicon};
  chl_units *units;
  if (chl_units_from_transcripts(&units, &transcript, 1, &config) != CHL_OK) return;
  compile(units, transcript);
  chl_units_free(units);
}

static char folder[] = "/tmp/chainlat-fuzz-XXXXXX";
static const char *const FILES[] = {"den.fst", "unit_lm.fst", "lexicon.txt", "units.txt"};

static void remove_folder(void) {
  for (int i = 0; i < 4; i++) unlink(chl_join_path(folder, FILES[i]).text);
  rmdir(folder);
}

static void make_folder(const char *settings) {
  fuzz_expect(mkdtemp(folder) != NULL && atexit(remove_folder) == 0);
  for (int i = 0; i < 3; i++) {
    fuzz_expect(chl_copy_file(chl_join_path(folder, FILES[i]).text,
                              chl_join_path("tests/data/units/version-1", FILES[i]).text) ==
                CHL_OK);
  }
  fuzz_expect(symlink(settings, chl_join_path(folder, FILES[3]).text) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static bool has_folder;
  const char *path = fuzz_file(data, size);
  if (!has_folder) make_folder(path);
  has_folder = true;
  char text[128] = "";
  if (size > 0) memcpy(text, data, size < sizeof text ? size : sizeof text - 1);

  chl_units *units;
  if (chl_units_from_tokens_file(&units, path, NULL, 0) == CHL_OK) {
    fuzz_expect(chl_units_name(units, 1) != NULL);
    chl_units_free(units);
  }
  if (chl_units_load(&units, folder) == CHL_OK) {
    compile(units, "an no on x");
    chl_units_free(units);
  }
  train_with(path, "AN NO");
  train_with(NULL, text);
  return 0;
}
