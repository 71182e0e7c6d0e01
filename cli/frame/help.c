#include "frame/help.h"

#include <string.h>

#include "frame/arguments.h"

enum { WIDTH = 100 };

// Prints `text` from column `indent`, breaking its lines between words.
static void print_wrapped(FILE *stream, const char *text, int indent) {
  for (int column = 0; *text != '\0';) {
    if (column == 0 && *text != '\n') column = fprintf(stream, "%*s", indent, "");
    const int spaces = (int)strspn(text, " "), length = (int)strcspn(text + spaces, " \n");
    if (length == 0 || (column > indent && column + spaces + length > WIDTH)) {
      fputc('\n', stream);
      column = 0;
      text += spaces + (length == 0 && text[spaces] == '\n');
    } else {
      column += fprintf(stream, "%.*s", spaces + length, text);
      text += spaces + length;
      if (*text == '\0') fputc('\n', stream);
    }
  }
}

void cli_print_overview(FILE *stream) {
  fprintf(stream,
          "chainlat %s: the LF-MMI loss, egs and lattices\n\n"
          "Usage: chainlat <command> [options] <arguments>\n"
          "       chainlat <command> --help\n",
          chl_version());
  for (const cli_family *family = cli_families; family->title != NULL; family++) {
    fprintf(stream, "\n%s:\n", family->title);
    for (const cli_command *command = family->commands; command->name != NULL; command++) {
      fprintf(stream, "  %-33s %s\n", command->name, command->summary);
    }
  }
}

static void print_option(void *stream, const char *name, const chl_option *option) {
  const char *quote = option->type == CHL_OPTION_STRING ? "\"" : "";
  fprintf(stream, "  --%s=%s%s%s  (%s)\n", name, quote, option->default_value, quote,
          chl_option_type_name(option->type));
  print_wrapped(stream, option->help, 6);
}

void cli_print_help(FILE *stream, const cli_command *command) {
  fprintf(stream, "%s.\n\nUsage: chainlat %s [options] %s\n", command->summary, command->name,
          command->arguments);
  if (command->details != NULL) {
    fputc('\n', stream);
    print_wrapped(stream, command->details, 0);
  }
  if (command->options != NULL) {
    fputs("\nOptions, with their defaults:\n", stream);
    chl_options_visit(command->options, print_option, stream);
  }
  fputs("\nOptions of every command:\n", stream);
  chl_options_visit(cli_standard_option_table, print_option, stream);
}

// Indented lines are examples, which Markdown shows as they are.
static void print_markdown(FILE *stream, const char *text) {
  bool example = false;
  for (const char *c = text; *c != '\0'; c++) {
    if (c > text && c[-1] == '\n' && example != (*c == ' ')) {
      example = !example;
      if (*c != '\n' && c - text > 1 && c[-2] != '\n') fputc('\n', stream);
    }
    if (example && c[-1] == '\n') fputs("    ", stream);
    if (!example && strchr("<|*", *c) != NULL) fputc('\\', stream);
    fputc(*c, stream);
  }
}

static void print_option_row(void *stream, const char *name, const chl_option *option) {
  const char *quote = option->default_value[0] != '\0' ? "`" : "";
  fprintf(stream, "| `--%s` | %s | %s%s%s | ", name, chl_option_type_name(option->type), quote,
          option->default_value, quote);
  print_markdown(stream, option->help);
  fputs(" |\n", stream);
}

static void print_option_table(FILE *stream, const chl_option *table) {
  if (table == NULL) return;
  fputs("\n| Option | Type | Default | Meaning |\n|---|---|---|---|\n", stream);
  chl_options_visit(table, print_option_row, stream);
}

void cli_print_reference(FILE *stream) {
  fputs(
      "# Commands\n\n"
      "Made from the program's own tables by `chainlat reference`.\n\n"
      "Options come before the other arguments, as `--name=value`; `--name` alone sets a bool.\n"
      "A size takes K, M, G or T, in powers of 1024. Every command takes these:\n",
      stream);
  print_option_table(stream, cli_standard_option_table);
  for (const cli_family *family = cli_families; family->title != NULL; family++) {
    fprintf(stream, "\n## %s\n", family->title);
    for (const cli_command *command = family->commands; command->name != NULL; command++) {
      fprintf(stream, "\n### %s\n\n%s.\n\n    chainlat %s [options]%s%s\n", command->name,
              command->summary, command->name, command->arguments[0] != '\0' ? " " : "",
              command->arguments);
      if (command->details != NULL) {
        fputc('\n', stream);
        print_markdown(stream, command->details);
        fputc('\n', stream);
      }
      print_option_table(stream, command->options);
    }
  }
}

static void print_completion_word(void *stream, const char *name, const chl_option *option) {
  fprintf(stream, " --%s%s", name, option->type == CHL_OPTION_BOOL ? "" : "=");
}

void cli_print_completion(FILE *stream) {
  fputs(
      "_chainlat() {\n"
      "  local word=${COMP_WORDS[COMP_CWORD]} commands= options=\n",
      stream);
  for (const cli_family *family = cli_families; family->title != NULL; family++) {
    for (const cli_command *command = family->commands; command->name != NULL; command++) {
      fprintf(stream, "  commands+=' %s'\n  [ \"${COMP_WORDS[1]}\" = %s ] && options='",
              command->name, command->name);
      chl_options_visit(command->options, print_completion_word, stream);
      chl_options_visit(cli_standard_option_table, print_completion_word, stream);
      fputs("'\n", stream);
    }
  }
  fputs(
      "  COMPREPLY=()\n"
      "  if [ \"$COMP_CWORD\" = 1 ]; then\n"
      "    COMPREPLY=($(compgen -W \"$commands\" -- \"$word\"))\n"
      "  elif [[ $word == -* ]]; then\n"
      "    COMPREPLY=($(compgen -W \"$options\" -- \"$word\"))\n"
      "    [[ ${COMPREPLY[0]} == *= ]] && compopt -o nospace 2>/dev/null\n"
      "  fi\n"
      "}\n"
      "complete -o default -F _chainlat chainlat\n",
      stream);
}
