#include "io/names.h"

#include <string.h>

#include "base/macros.h"
#include "base/number.h"
#include "io/word.h"

enum { READING = 1, WRITING = 2 };

static const struct {
  const char *name;
  size_t field;
  bool value;
  int uses;
} options[] = {
    {"ark", offsetof(chl_specifier, archive), true, READING | WRITING},
    {"scp", offsetof(chl_specifier, script), true, READING | WRITING},
    {"t", offsetof(chl_specifier, text), true, READING | WRITING},
    {"b", offsetof(chl_specifier, text), false, READING | WRITING},
    {"p", offsetof(chl_specifier, permissive), true, READING | WRITING},
    {"np", offsetof(chl_specifier, permissive), false, READING | WRITING},
    {"f", offsetof(chl_specifier, flush), true, WRITING},
    {"nf", offsetof(chl_specifier, flush), false, WRITING},
    {"o", offsetof(chl_specifier, once), true, READING},
    {"no", offsetof(chl_specifier, once), false, READING},
    {"s", offsetof(chl_specifier, sorted), true, READING},
    {"ns", offsetof(chl_specifier, sorted), false, READING},
    {"cs", offsetof(chl_specifier, called_sorted), true, READING},
    {"ncs", offsetof(chl_specifier, called_sorted), false, READING},
    {"bg", offsetof(chl_specifier, background), true, READING},
    {"nbg", offsetof(chl_specifier, background), false, READING},
};

static bool set_option(chl_specifier *specifier, const char *word, size_t length, int uses) {
  for (size_t i = 0; i < CHL_COUNT(options); i++) {
    if ((options[i].uses & uses) == 0 || !chl_word_is((chl_word){word, length}, options[i].name)) {
      continue;
    }
    *(bool *)((char *)specifier + options[i].field) = options[i].value;
    return true;
  }
  return false;
}

// Sets the options before the colon, and returns the first that is unknown, or NULL.
static const char *set_options(chl_specifier *specifier, const char *text, int uses) {
  const char *colon = strchr(text, ':'), *unknown = NULL;
  *specifier = (chl_specifier){.files = colon != NULL ? colon + 1 : text};
  for (const char *word = text; word < specifier->files;) {
    const size_t length = strcspn(word, ", :");
    if (length > 0 && !set_option(specifier, word, length, uses) && unknown == NULL) unknown = word;
    word += length + 1;
  }
  return unknown;
}

bool chl_is_specifier(const char *text) {
  chl_specifier specifier;
  return set_options(&specifier, text, READING | WRITING) == NULL &&
         (specifier.archive || specifier.script);
}

static chl_status refuse_plain_name(const char *text) {
  const size_t length = strlen(text);
  const bool is_list = length >= 4 && strcmp(text + length - 4, ".scp") == 0;
  return chl_fail(CHL_INVALID, "\"%s\" is not a table specifier; did you mean \"%s:%s\"?", text,
                  is_list ? "scp" : "ark", text);
}

static chl_status parse_specifier(chl_specifier *out, const char *text, int uses) {
  const char *unknown = set_options(out, text, uses);
  if (!out->archive && !out->script) {
    if (unknown != NULL || out->files == text) return refuse_plain_name(text);
    return chl_fail(CHL_INVALID, "\"%s\" needs ark or scp; did you mean \"ark,%s\"?", text, text);
  }
  if (unknown == NULL) return CHL_OK;
  return chl_fail(CHL_INVALID, "\"%s\": unknown option \"%.*s\"; %s", text,
                  (int)strcspn(unknown, ", :"), unknown,
                  uses == READING ? "an input takes t, b, p, o, s, cs, bg and np, no, ns, ncs, nbg"
                                  : "an output takes t, b, p, f and np, nf");
}

chl_status chl_parse_rspecifier(chl_specifier *out, const char *text) {
  CHL_TRY(parse_specifier(out, text, READING));
  if (out->archive && out->script) {
    return chl_fail(CHL_INVALID, "\"%s\": an input is ark or scp, not both", text);
  }
  return CHL_OK;
}

chl_status chl_parse_wspecifier(chl_specifier *out, const char *text) {
  CHL_TRY(parse_specifier(out, text, WRITING));
  if (out->archive && out->script &&
      (strstr(text, "scp") < strstr(text, "ark") || strchr(out->files, ',') == NULL)) {
    return chl_fail(CHL_INVALID, "\"%s\": to write both, use \"ark,scp:ARCHIVE,LIST\"", text);
  }
  return CHL_OK;
}

static chl_status set_command(chl_name *out, const char *command, size_t length, uint32_t flags) {
  *out = (chl_name){.kind = CHL_NAME_COMMAND, .text = command, .length = length};
  if ((flags & CHL_ALLOW_COMMANDS) != 0) return CHL_OK;
  return chl_fail(CHL_UNSUPPORTED, "\"%.*s\" is a shell command, and commands were not allowed",
                  (int)length, command);
}

static void split_offset(chl_name *name) {
  const char *colon = strrchr(name->text, ':');
  int64_t offset;
  if (colon == NULL || !chl_is_digit(colon[1])) return;
  if (!chl_parse_int64(&offset, colon + 1, strlen(colon + 1))) return;
  name->length = (size_t)(colon - name->text);
  name->has_offset = true;
  name->offset = (uint64_t)offset;
}

static chl_status set_file(chl_name *out, const char *text, const char *command_form) {
  *out = (chl_name){.kind = CHL_NAME_FILE, .text = text, .length = strlen(text)};
  if (out->length == 0 || strcmp(text, "-") == 0) {
    out->kind = CHL_NAME_STANDARD;
    return CHL_OK;
  }
  if (chl_is_specifier(text)) {
    return chl_fail(CHL_INVALID, "\"%s\" names a table, not one file; did you mean \"%s\"?", text,
                    strchr(text, ':') + 1);
  }
  if (strchr(text, '|') != NULL) {
    return chl_fail(CHL_INVALID, "\"%s\" has a misplaced |; a command here is written \"%s\"", text,
                    command_form);
  }
  if (chl_is_space(text[0]) || chl_is_space(text[out->length - 1])) {
    return chl_fail(CHL_INVALID, "the file name \"%s\" begins or ends with a space", text);
  }
  split_offset(out);
  return CHL_OK;
}

chl_status chl_parse_rxfilename(chl_name *out, const char *text, uint32_t flags) {
  size_t length = strlen(text);
  while (length > 0 && chl_is_space(text[length - 1])) length--;
  if (length > 0 && text[length - 1] == '|' && text[0] != '|' && !chl_is_specifier(text)) {
    return set_command(out, text, length - 1, flags);
  }
  return set_file(out, text, "command |");
}

chl_status chl_parse_wxfilename(chl_name *out, const char *text, uint32_t flags) {
  if (text[0] == '|') return set_command(out, text + 1, strlen(text + 1), flags);
  CHL_TRY(set_file(out, text, "| command"));
  if (out->has_offset) return chl_fail(CHL_INVALID, "cannot write at an offset: \"%s\"", text);
  return CHL_OK;
}

size_t chl_location_length(const char *location) {
  const size_t length = strlen(location);
  const char *bracket = length > 0 && location[length - 1] == ']' ? strrchr(location, '[') : NULL;
  return bracket != NULL && bracket != location ? (size_t)(bracket - location) : length;
}
