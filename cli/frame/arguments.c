#include "frame/arguments.h"

#include <stdio.h>

#include "frame/suggest.h"
#include "io/lines.h"
#include "io/text.h"

const chl_option cli_standard_option_table[] = {
    CHL_OPTION(cli_standard_options, config, "config", "",
               "Read options from this file, one to a line; may be repeated"),
    CHL_OPTION(cli_standard_options, help, "help", "false", "Print this help"),
    CHL_OPTION(cli_standard_options, print_args, "print-args", "true",
               "Echo the command line to standard error"),
    CHL_OPTION(cli_standard_options, trace, "trace", "",
               "Write a timeline of the run to this file, for Perfetto or chrome://tracing"),
    CHL_OPTION(cli_standard_options, verbose, "verbose", "0",
               "Log more as this rises; -1 leaves only warnings and errors"),
    {0},
};

// Cuts the blanks from both ends, in place.
static char *trim(char *text) {
  while (chl_is_space(*text)) text++;
  for (size_t n = strlen(text); n > 0 && chl_is_space(text[n - 1]); n--) text[n - 1] = '\0';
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
static chl_status apply_option(cli_invocation *invocation, const char *word, size_t length) {
  char *name = chl_arena_copy_text(&invocation->arena, word + 2, length - 2);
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

static chl_status apply_config_line(void *context, const chl_lines *lines) {
  cli_invocation *invocation = context;
  const chl_word option = {lines->text, strcspn(lines->text, "#")};
  if (option.length == 0) return CHL_OK;
  if (strncmp(option.text, "--", 2) != 0) {
    char quoted[CHL_QUOTE_SIZE];
    return chl_fail(CHL_FORMAT, "expected --name=value, not %s", chl_quote(quoted, option));
  }
  CHL_TRY(apply_option(invocation, option.text, option.length));
  if (*invocation->standard.config == '\0') return CHL_OK;
  return chl_fail(CHL_FORMAT, "a config file cannot name another");
}

static chl_status apply_config_option(cli_invocation *invocation, const char *word) {
  if (chl_option_name_after(word, "--config=") == NULL) return CHL_OK;
  CHL_TRY(apply_option(invocation, word, strlen(word)));
  const char *file = invocation->standard.config;
  invocation->standard.config = "";
  return *file == '\0' ? CHL_OK : chl_read_lines(file, 0, apply_config_line, invocation);
}

static bool has_one_dash(const char *word) {
  return word[0] == '-' && word[1] != '-' && word[1] != '\0';
}

static chl_status explain_one_dash(const char *word) {
  return chl_fail(CHL_INVALID, "options take two dashes; did you mean -%s?", word);
}

static chl_status take_positionals(cli_invocation *invocation, int count, char *const *words) {
  const bool separated = count > 0 && strcmp(words[0], "--") == 0;
  const char **values =
      chl_arena_array(&invocation->arena, const char *, (size_t)count + CLI_MAX_ARGS);
  if (values == NULL) return CHL_NOMEM;
  int taken = 0;
  for (int i = separated; i < count; i++) {
    if (separated || strncmp(words[i], "--", 2) != 0) {
      values[taken++] = words[i];
    } else if (words[i][2] != '\0') {
      if (has_one_dash(words[0])) return explain_one_dash(words[0]);
      return chl_fail(CHL_INVALID, "options go before the other arguments, but %s follows %s",
                      words[i], words[0]);
    }
  }
  for (int i = taken; i < CLI_MAX_ARGS; i++) values[i] = "";
  invocation->args = (cli_args){taken, values};
  return CHL_OK;
}

static bool asks_for_help(int count, char *const *words) {
  for (int i = 0; i < count && strcmp(words[i], "--") != 0; i++) {
    if (strcmp(words[i], "--help") == 0 || strcmp(words[i], "-h") == 0) return true;
  }
  return false;
}

typedef struct {
  const char *name;
  bool is_bool;
} option_query;

static void note_if_bool(void *context, const char *name, const chl_option *option) {
  option_query *query = context;
  const char *rest = chl_option_name_after(query->name, name);
  if (rest != NULL && *rest == '\0') query->is_bool = option->type == CHL_OPTION_BOOL;
}

// Whether `next` is the value of the option `word`, as in a script's "--self-loop-scale 1.0".
static bool is_separate_value(const cli_command *command, const char *word, const char *next) {
  if (!command->replaces_script || strchr(word, '=') != NULL) return false;
  option_query query = {.name = word + 2};
  chl_options_visit(command->options, note_if_bool, &query);
  chl_options_visit(cli_standard_option_table, note_if_bool, &query);
  return !query.is_bool || strcmp(next, "true") == 0 || strcmp(next, "false") == 0;
}

// Takes the option at words[*used], as "--name" or "--name=value". Returns NULL for want of memory.
static const char *take_option(cli_invocation *invocation, int *used, int count,
                               char *const *words) {
  const char *word = words[(*used)++];
  if (*used == count || !is_separate_value(invocation->command, word, words[*used])) return word;
  const char *value = words[(*used)++];
  const size_t size = strlen(word) + strlen(value) + sizeof "=";
  char *joined = chl_arena_alloc(&invocation->arena, size, 1);
  if (joined != NULL) snprintf(joined, size, "%s=%s", word, value);
  return joined;
}

chl_status cli_parse_arguments(cli_invocation *invocation, int count, char *const *words) {
  const cli_command *command = invocation->command;
  chl_options_init(&invocation->standard, cli_standard_option_table);
  invocation->standard.help = asks_for_help(count, words);
  if (invocation->standard.help) return CHL_OK;
  invocation->options = chl_arena_alloc(&invocation->arena, 1, command->options_size);
  if (invocation->options == NULL) return CHL_NOMEM;
  chl_options_init(invocation->options, command->options);

  const char **options = chl_arena_array(&invocation->arena, const char *, (size_t)count);
  if (options == NULL) return CHL_NOMEM;
  int used = 0, num_options = 0;
  while (used < count && strncmp(words[used], "--", 2) == 0 && words[used][2] != '\0') {
    const char *option = options[num_options++] = take_option(invocation, &used, count, words);
    if (option == NULL) return CHL_NOMEM;
    CHL_TRY(apply_config_option(invocation, option));
  }
  for (int i = 0; i < num_options; i++) {
    CHL_TRY(apply_option(invocation, options[i], strlen(options[i])));
  }
  return take_positionals(invocation, count - used, words + used);
}

chl_status cli_check_argument_count(const cli_invocation *invocation) {
  const cli_command *command = invocation->command;
  const int count = invocation->args.count;
  if (count >= command->min_args && count <= command->max_args) return CHL_OK;
  const char *first = invocation->args.values[0];
  if (has_one_dash(first)) return explain_one_dash(first);
  return chl_fail(CHL_INVALID, "%d argument%s too %s; usage: %s [options] %s", count,
                  count == 1 ? " is" : "s are", count < command->min_args ? "few" : "many",
                  command->name, command->arguments);
}
