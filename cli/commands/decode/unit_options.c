#include "commands/decode/unit_options.h"

#include "frame/command.h"

const chl_option cli_unit_option_table[] = {
    CHL_OPTION(cli_unit_options, tokens, "tokens", "",
               "A CTC model's tokens.txt or vocab.json, of letters, word pieces or phones"),
    CHL_OPTION(cli_unit_options, blank, "blank", "",
               "The blank's name or number; by default <pad>, <blk> or the like, else the first"),
    CHL_OPTION(cli_unit_options, lexicon, "lexicon", "",
               "Pronunciations, in Kaldi's, CMU's or the Montreal aligner's form"),
    CHL_OPTION(cli_unit_options, folder, "units", "",
               "The folder of units that training saved, in place of --tokens"),
    {0},
};

chl_status cli_load_units(chl_units **out, const cli_unit_options *options) {
  *out = NULL;
  const bool has_folder = *options->folder != '\0';
  if (has_folder == (*options->tokens != '\0')) {
    return chl_fail(CHL_INVALID, "give either --tokens or --units");
  }
  if (has_folder && *options->blank != '\0') {
    return chl_fail(CHL_INVALID, "--blank goes with --tokens, not with --units");
  }
  CHL_TRY(has_folder
              ? chl_units_load(out, options->folder)
              : chl_units_from_tokens_file(out, options->tokens, options->blank, CLI_IO_FLAGS));
  if (*options->lexicon == '\0') return CHL_OK;
  const chl_status status = chl_units_set_lexicon(*out, options->lexicon, CLI_IO_FLAGS);
  if (status != CHL_OK) {
    chl_units_free(*out);
    *out = NULL;
  }
  return status;
}
