// Table specifiers, file names and locations. They are only parsed: nothing is opened or run.
#include "io/names.h"
#include "table_checks.h"

typedef chl_status name_parser(chl_name *out, const char *text, uint32_t flags);

// Permission must change nothing but whether a command is refused.
static void check_name(const char *text, name_parser *parse) {
  chl_name name, strict;
  const chl_status status = parse(&name, text, CHL_ALLOW_COMMANDS);
  const bool is_command = status == CHL_OK && name.kind == CHL_NAME_COMMAND;
  fuzz_expect(parse(&strict, text, 0) == (is_command ? CHL_UNSUPPORTED : status));
  if (status != CHL_OK) return;
  fuzz_expect(name.text >= text && name.text + name.length <= text + strlen(text));
  fuzz_expect(is_command == (strchr(text, '|') != NULL));
  fuzz_expect(!name.has_offset || (name.kind == CHL_NAME_FILE && name.text[name.length] == ':'));
}

static void check_specifiers(const char *text) {
  chl_specifier specifier;
  if (chl_parse_rspecifier(&specifier, text) == CHL_OK) {
    fuzz_expect(chl_is_specifier(text) && specifier.archive != specifier.script);
    check_name(specifier.files, chl_parse_rxfilename);
  }
  if (chl_parse_wspecifier(&specifier, text) == CHL_OK) {
    fuzz_expect(chl_is_specifier(text) && (specifier.archive || specifier.script));
    fuzz_expect(!specifier.archive || !specifier.script || strchr(specifier.files, ',') != NULL);
    check_name(specifier.files, chl_parse_wxfilename);
  }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  char *text = chl_copy_text((const char *)data, size);
  check_specifiers(text);
  check_name(text, chl_parse_wxfilename);
  const size_t length = chl_location_length(text);
  fuzz_expect(text[length] == '\0' || text[length] == '[');
  text[length] = '\0';
  check_name(text, chl_parse_rxfilename);
  chl_free(text);
  return 0;
}
