// The option grammar. The input is a config file, and its lines are also a command line.
#include <math.h>
#include <stdio.h>

#include "base/number.h"
#include "frame/arguments.h"
#include "support/option_table.h"
#include "table_checks.h"

enum { MAX_WORDS = 16 };

static const cli_command command = {.name = "fuzz",
                                    .arguments = "<in> [<out>]",
                                    .min_args = 1,
                                    .max_args = 2,
                                    .options = outer_table,
                                    .options_size = sizeof(outer)};

static void check_values(const outer *options) {
  fuzz_expect(options->prefixed.count >= 1 && options->prefixed.count <= 9);
  fuzz_expect(!isnan(options->plain.beam) && strchr(options->name, '\0') != NULL);
  char ours[CHL_NUMBER_SIZE], theirs[CHL_NUMBER_SIZE];
  chl_format_real(ours, options->scale, options->plain.count);
  snprintf(theirs, sizeof theirs, "%.*g", options->plain.count, options->scale);
  fuzz_expect(strcmp(ours, theirs) == 0);
  chl_format_size(ours, options->size);
}

static void parse(int count, char *const *words) {
  cli_invocation invocation = {.command = &command};
  if (cli_parse_arguments(&invocation, count, words) == CHL_OK && !invocation.standard.help) {
    check_values(invocation.options);
    fuzz_expect((cli_check_argument_count(&invocation) == CHL_OK) ==
                (invocation.args.count == 1 || invocation.args.count == 2));
  }
  chl_arena_clear(&invocation.arena);
}

// The quick parsers must agree with the C library on whatever they accept.
static void check_number(const char *text) {
  float narrow;
  double wide;
  if (chl_parse_float(&narrow, text, strlen(text))) {
    fuzz_expect(narrow == strtof(text, NULL) || isnan(narrow));
  }
  if (chl_parse_double(&wide, text, strlen(text))) {
    fuzz_expect(wide == strtod(text, NULL) || isnan(wide));
  }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  char config[64];
  snprintf(config, sizeof config, "--config=%s", fuzz_file(data, size));
  parse(1, (char *[]){config});

  char *text = chl_copy_text((const char *)data, size), *rest = text, *words[MAX_WORDS];
  int count = 0;
  while (rest != NULL && count < MAX_WORDS) {
    char *word = strsep(&rest, "\n");
    if (strchr(word, '=') != NULL) check_number(strchr(word, '=') + 1);
    if (strcasestr(word, "config") == NULL) words[count++] = word;  // It would name a file.
  }
  parse(count, words);
  chl_free(text);
  return 0;
}
