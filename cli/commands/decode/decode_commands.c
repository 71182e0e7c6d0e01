// Decoding.
#include "base/log.h"
#include "frame/command.h"
#include "lm/store.h"

static chl_status run_compile_lm(const void *options, const cli_args *args) {
  (void)options;
  chl_lm lm = {0};
  chl_status status = chl_lm_read(&lm, args->values[0], CLI_IO_FLAGS);
  if (status == CHL_OK) status = chl_lm_write(&lm, args->values[1], CLI_IO_FLAGS);
  if (status == CHL_OK) {
    chl_info("Compiled an LM of order %d, with %d words and %u n-grams.", lm.order, lm.num_words,
             lm.num_arcs);
  }
  chl_lm_clear(&lm);
  return status;
}

const cli_command cli_decode_commands[] = {
    {.name = "compile-lm",
     .summary = "Compile an ARPA language model into a file that loads at once",
     .arguments = "<arpa-in> <lm-out>",
     .details = "The ARPA file may be gzipped. Give the result to the --lm of decode: it is mapped "
                "into memory, so processes share it.",
     .min_args = 2,
     .max_args = 2,
     .run = run_compile_lm},
    {0},
};
