#include "commands/lattice/transcript.h"

#include <stdio.h>

#include "frame/progress.h"
#include "frame/records.h"

chl_status cli_find_transcript(chl_ints *words, chl_lookup *table, const char *key,
                               const char *role) {
  const void *object;
  CHL_TRY(cli_look_up(&object, table, key));
  const chl_ints *found = object;
  if (found == NULL) return chl_fail(CHL_INVALID, "there is no %s for it", role);
  return chl_vec_assign(words, found->data, found->size);
}

static chl_status format_line(chl_output *line, const char *key, const char *label,
                              const chl_ints *words, const chl_symbols *symbols) {
  chl_output_printf(line, "%s %s", key, label);
  for (size_t i = 0; i < words->size; i++) {
    const char *name;
    CHL_TRY(chl_symbols_require(&name, symbols, words->data[i]));
    chl_output_printf(line, "%s ", name);
  }
  chl_output_char(line, '\n');
  return line->status;
}

chl_status cli_print_transcript(const char *key, const char *label, const chl_ints *words,
                                const chl_symbols *symbols) {
  chl_output line = {0};
  const chl_status status = format_line(&line, key, label, words, symbols);
  if (status == CHL_OK) {
    flockfile(stderr);
    cli_progress_erase();
    fwrite(line.buffer.data, 1, line.buffer.size, stderr);
    funlockfile(stderr);
  }
  return chl_output_close(&line, status);
}
