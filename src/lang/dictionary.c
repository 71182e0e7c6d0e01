#include "lang/dictionary.h"

#include "base/log.h"
#include "base/macros.h"
#include "base/number.h"
#include "io/folder.h"
#include "io/lines.h"
#include "io/text.h"

static bool is_disambiguation_symbol(const char *name) {
  return name[0] == '#' && name[1] != '\0' && name[1 + strspn(name + 1, "0123456789")] == '\0';
}

static chl_status declare_phones(void *context, const chl_lines *lines) {
  chl_dictionary *d = context;
  for (size_t i = 0; i < lines->fields.size; i++) {
    const char *name = lines->fields.data[i];
    if (strcmp(name, "<eps>") == 0 || is_disambiguation_symbol(name)) {
      return chl_fail(CHL_FORMAT, "%s cannot be a phone: graphs use it as a symbol of their own",
                      name);
    }
    const int32_t num_known = chl_intern_count(&d->phones);
    int32_t phone;
    CHL_TRY(chl_intern_add(&phone, &d->phones, name, strlen(name)));
    if (phone < num_known) return chl_fail(CHL_FORMAT, "the phone \"%s\" is listed twice", name);
    CHL_TRY(chl_vec_push(&d->lines.symbols, phone));
  }
  int32_t line;
  return chl_strings_close(&line, &d->lines);
}

static chl_status find_phone(int32_t *phone, const chl_dictionary *d, const char *name) {
  *phone = chl_intern_find(&d->phones, name, strlen(name));
  if (*phone >= 0) return CHL_OK;
  return chl_fail(CHL_FORMAT,
                  "the phone \"%s\" is in neither silence_phones.txt nor nonsilence_phones.txt",
                  name);
}

static chl_status add_question(void *context, const chl_lines *lines) {
  chl_dictionary *d = context;
  int32_t id;
  for (size_t i = 0; i < lines->fields.size; i++) {
    CHL_TRY(find_phone(&id, d, lines->fields.data[i]));
    CHL_TRY(chl_vec_push(&d->questions.symbols, id));
  }
  return chl_strings_close(&id, &d->questions);
}

static chl_status set_optional_silence(void *context, const chl_lines *lines) {
  chl_dictionary *d = context;
  if (lines->fields.size != 1 || d->optional_silence >= 0) {
    return chl_fail(CHL_FORMAT, "expected only one phone");
  }
  CHL_TRY(find_phone(&d->optional_silence, d, lines->text));
  if (d->optional_silence < d->num_silence_phones) return CHL_OK;
  return chl_fail(CHL_FORMAT, "the phone \"%s\" is not in silence_phones.txt", lines->text);
}

static chl_status read_list(chl_dictionary *d, const char *folder, const char *name,
                            chl_line_visitor *visit) {
  const chl_path path = chl_join_path(folder, name);
  return chl_read_lines(path.text, 0, visit, d);
}

static chl_status require_phones(bool has_some, const char *folder, const char *name) {
  return has_some ? CHL_OK : chl_fail(CHL_FORMAT, "%s: %s lists no phone", folder, name);
}

static chl_status read_phones(chl_dictionary *d, const char *folder) {
  CHL_TRY(read_list(d, folder, "silence_phones.txt", declare_phones));
  d->num_silence_phones = chl_intern_count(&d->phones);
  d->num_silence_lines = (int32_t)d->lines.ends.size;
  CHL_TRY(require_phones(d->num_silence_phones > 0, folder, "silence_phones.txt"));
  CHL_TRY(read_list(d, folder, "nonsilence_phones.txt", declare_phones));
  CHL_TRY(require_phones(chl_intern_count(&d->phones) > d->num_silence_phones, folder,
                         "nonsilence_phones.txt"));
  d->optional_silence = -1;
  CHL_TRY(read_list(d, folder, "optional_silence.txt", set_optional_silence));
  CHL_TRY(require_phones(d->optional_silence >= 0, folder, "optional_silence.txt"));
  if (!chl_folder_has(folder, "extra_questions.txt")) return CHL_OK;
  return read_list(d, folder, "extra_questions.txt", add_question);
}

static chl_status check_entry(chl_dictionary *d, const chl_pronunciation *entry) {
  const char *word = chl_intern_key(&d->lexicon.words, entry->word, NULL);
  if (strcmp(word, "<s>") == 0 || strcmp(word, "</s>") == 0) {
    return chl_fail(CHL_FORMAT, "%s cannot be a word: it marks an end of a sentence", word);
  }
  if (d->has_silence_model && entry->silence_after < 0) {
    return chl_fail(CHL_FORMAT, "expected four numbers after \"%s\"", word);
  }
  const chl_span phones = chl_lexicon_phones(&d->lexicon, entry);
  for (size_t i = 0; i < phones.size; i++) {
    const char *name = chl_intern_key(&d->lexicon.phones, phones.data[i], NULL);
    CHL_TRY(find_phone(&d->phone_of.data[phones.data[i]], d, name));
  }
  return CHL_OK;
}

static chl_status read_lexicon_as(chl_dictionary *d, const char *path, chl_lexicon_form form) {
  CHL_TRY(chl_lexicon_read(&d->lexicon, path, form, 0));
  CHL_TRY(chl_vec_resize(&d->phone_of, (size_t)chl_intern_count(&d->lexicon.phones)));
  for (size_t i = 0; i < d->lexicon.pronunciations.size; i++) {
    const chl_pronunciation *entry = &d->lexicon.pronunciations.data[i];
    CHL_TRY(chl_context(check_entry(d, entry), "%s, line %u", path, entry->line));
  }
  return CHL_OK;
}

static bool has_numbered_variants(const chl_intern *words) {
  for (int32_t w = 0; w < chl_intern_count(words); w++) {
    size_t length;
    const char *word = chl_intern_key(words, w, &length);
    if (length > 3 && word[length - 3] == '(' && chl_is_digit(word[length - 2]) &&
        word[length - 1] == ')' && chl_intern_find(words, word, length - 3) >= 0) {
      return true;
    }
  }
  return false;
}

static chl_status read_lexicon(chl_dictionary *d, const char *folder) {
  d->has_silence_model = chl_folder_has(folder, "lexiconp_silprob.txt");
  const chl_lexicon_form form = d->has_silence_model                     ? CHL_LEXICON_SILENCE
                                : chl_folder_has(folder, "lexiconp.txt") ? CHL_LEXICON_PROBABILITY
                                                                         : CHL_LEXICON_PLAIN;
  static const char *const names[] = {[CHL_LEXICON_PLAIN] = "lexicon.txt",
                                      [CHL_LEXICON_PROBABILITY] = "lexiconp.txt",
                                      [CHL_LEXICON_SILENCE] = "lexiconp_silprob.txt"};
  const chl_path path = chl_join_path(folder, names[form]);
  const chl_status status = read_lexicon_as(d, path.text, form);
  if (status == CHL_OK ? !has_numbered_variants(&d->lexicon.words) : status != CHL_FORMAT) {
    return status;
  }
  CHL_TRY(read_lexicon_as(d, path.text, CHL_LEXICON_DETECT));
  if (!d->has_silence_model && d->lexicon.pronunciations.data[0].silence_after >= 0) {
    chl_warn("%s: probabilities of silence are used only from lexiconp_silprob.txt", path.text);
  }
  return CHL_OK;
}

static chl_status set_silence_number(void *context, const chl_lines *lines) {
  chl_dictionary *d = context;
  const char *const names[] = {"<s>", "</s>_s", "</s>_n", "overall"};
  float unused;
  float *const values[] = {&d->silence_at_start, &d->silence_before_end, &d->no_silence_before_end,
                           &unused};
  for (size_t i = 0; i < CHL_COUNT(names) && lines->fields.size == 2; i++) {
    if (strcmp(lines->fields.data[0], names[i]) != 0) continue;
    const char *text = lines->fields.data[1];
    if (chl_parse_float(values[i], text, strlen(text)) && isfinite(*values[i]) && *values[i] >= 0 &&
        (i > 0 || *values[i] <= 1)) {
      return CHL_OK;
    }
    return chl_fail(CHL_FORMAT, "expected %s, found \"%s\"",
                    i == 0 ? "a probability" : "a number that is not negative", text);
  }
  return chl_fail(CHL_FORMAT, "expected <s>, </s>_s, </s>_n or overall, and a number");
}

static chl_status read_silence_model(chl_dictionary *d, const char *folder) {
  d->silence_at_start = d->silence_before_end = d->no_silence_before_end = -1;
  CHL_TRY(read_list(d, folder, "silprob.txt", set_silence_number));
  if (d->silence_at_start >= 0 && d->silence_before_end >= 0 && d->no_silence_before_end >= 0) {
    return CHL_OK;
  }
  return chl_fail(CHL_FORMAT, "%s: silprob.txt must give <s>, </s>_s and </s>_n", folder);
}

chl_status chl_dictionary_read(chl_dictionary *out, const char *folder) {
  chl_dictionary_clear(out);
  if (chl_folder_has(folder, "nonterminals.txt")) {
    return chl_fail(CHL_UNSUPPORTED, "%s: nonterminals.txt is not supported", folder);
  }
  CHL_TRY(read_phones(out, folder));
  CHL_TRY(read_lexicon(out, folder));
  return out->has_silence_model ? read_silence_model(out, folder) : CHL_OK;
}

void chl_dictionary_clear(chl_dictionary *dictionary) {
  chl_intern_clear(&dictionary->phones);
  chl_strings_clear(&dictionary->lines);
  chl_strings_clear(&dictionary->questions);
  chl_lexicon_clear(&dictionary->lexicon);
  chl_vec_clear(&dictionary->phone_of);
  *dictionary = (chl_dictionary){0};
}
