#include "arguments.h"

#include "io/input.h"
#include "suggest.h"

const chl_option cli_standard_option_table[] = {
    CHL_OPTION(cli_standard_options, config, "config", "",
               "Read options from this file, one to a line; may be repeated"),
    CHL_OPTION(cli_standard_options, help, "help", "false", "Print this help"),
    CHL_OPTION(cli_standard_options, print_args, "print-args", "true",
               "Echo the command line to standard error"),
    CHL_OPTION(cli_standard_options, trace, "trace", "",
               "Write a timeline of the run to this file, for Perfetto or chrome://tracing"),
    CHL_OPTION(cli_standard_options, verbose, "verbose", "0", "Log more as this rises"),
    {0},
};

static bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\r'; }

// Cuts the blanks from both ends, in place.
static char *trim(char *text) {
  while (is_blank(*text)) text++;
  for (size_t n = strlen(text); n > 0 && is_blank(text[n - 1]); n--) text[n - 1] = '\0';
  return text;
}

static void offer_option(void *suggestion, const char *name, const chl_option *option) {
  (void)option;
  cli_suggestion_offer(suggestion, name);
}

static chl_status unknown_option(const cli_command *command, const char *name) {
  cli_suggestion suggestion = {.typed = name};
  chl_options_visit(command->options, offer_option, &suggestion);
  chl_options_visit(cli_standard_option_table, offer_option, &suggestion);
  if (suggestion.best[0] == '\0') {
    return chl_fail(CHL_INVALID, "there is no option --%s; --help lists them", name);
  }
  return chl_fail(CHL_INVALID, "there is no option --%s; did you mean --%s?", name,
                  suggestion.best);
}

// `word` is "--name" or "--name=value".
static chl_status apply_option(cli_invocation *invocation, const char *word) {
  char *name = chl_arena_copy_text(&invocation->arena, word + 2, strlen(word + 2));
  if (name == NULL) return CHL_NOMEM;
  char *value = strchr(name, '=');
  if (value != NULL) {
    *value = '\0';
    value = trim(value + 1);
  }
  name = trim(name);
  chl_status status =
      chl_options_set(invocation->options, invocation->command->options, name, value);
  if (status == CHL_END) {
    status = chl_options_set(&invocation->standard, cli_standard_option_table, name, value);
  }
  if (status == CHL_END) return unknown_option(invocation->command, name);
  return chl_context(status, "--%s", name);
}

static bool is_config_option(const char *word) {
  return chl_option_name_after(word, "--config=") != NULL;
}

static chl_status apply_config_line(cli_invocation *invocation, chl_chars *line, bool first) {
  char *text = line->data;
  if (strlen(text) != line->size) {
    return chl_fail(CHL_FORMAT, "this is not plain text; save the file as UTF-8");
  }
  if (first && strncmp(text, "\xef\xbb\xbf", 3) == 0) text += 3;
  text[strcspn(text, "#")] = '\0';
  text = trim(text);
  if (*text == '\0') return CHL_OK;
  if (strncmp(text, "--", 2) != 0) {
    return chl_fail(CHL_FORMAT, "expected --name=value, not \"%s\"", text);
  }
  if (is_config_option(text)) return chl_fail(CHL_FORMAT, "a config file cannot name another");
  return apply_option(invocation, text);
}

static chl_status apply_config_file(cli_invocation *invocation, const char *name) {
  chl_input in = {0};
  chl_chars line = {0};
  chl_status status = chl_input_open(&in, name, 0);
  for (size_t number = 1; status == CHL_OK; number++) {
    status = chl_input_read_line(&line, &in);
    if (status == CHL_OK) status = apply_config_line(invocation, &line, number == 1);
    status = chl_context(status, "%s: line %zu", name, number);
  }
  chl_vec_clear(&line);
  return chl_input_close(&in, status == CHL_END ? CHL_OK : status);
}

static chl_status take_positionals(cli_invocation *invocation, int count, char *const *words) {
  const bool separated = count > 0 && strcmp(words[0], "--") == 0;
  const char **values =
      chl_arena_array(&invocation->arena, const char *, (size_t)count + CLI_MAX_ARGS);
  if (values == NULL) return CHL_NOMEM;
  int taken = 0;
  for (int i = separated; i < count; i++) {
    if (!separated && strncmp(words[i], "--", 2) == 0) {
      if (strcmp(words[i], "--") == 0) continue;
      if (strcmp(words[i], "--help") != 0) {
        return chl_fail(CHL_INVALID, "options go before the other arguments, but %s follows %s",
                        words[i], words[0]);
      }
      invocation->standard.help = true;
    }
    values[taken++] = words[i];
  }
  for (int i = taken; i < CLI_MAX_ARGS; i++) values[i] = "";
  invocation->args = (cli_args){taken, values};
  return CHL_OK;
}

chl_status cli_parse_arguments(cli_invocation *invocation, int count, char *const *words) {
  const cli_command *command = invocation->command;
  chl_options_init(&invocation->standard, cli_standard_option_table);
  invocation->options = chl_arena_alloc(&invocation->arena, 1, command->options_size);
  if (invocation->options == NULL) return CHL_NOMEM;
  chl_options_init(invocation->options, command->options);

  int num_options = 0;
  for (; num_options < count; num_options++) {
    const char *word = words[num_options];
    if (strncmp(word, "--", 2) != 0 || word[2] == '\0') break;
    const char *file = chl_option_name_after(word, "--config=");
    if (file != NULL && *file != '\0') CHL_TRY(apply_config_file(invocation, file));
  }
  for (int i = 0; i < num_options; i++) CHL_TRY(apply_option(invocation, words[i]));
  return take_positionals(invocation, count - num_options, words + num_options);
}
