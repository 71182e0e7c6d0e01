#include "lang/lang.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/macros.h"
#include "base/number.h"
#include "io/lines.h"
#include "lang/phone_graph.h"

// With a graph for the unknown word, #1 to #3 are that word's.
enum { UNKNOWN_WORD_SYMBOLS = 3 };

// A node of the tree of all pronunciations.
typedef struct {
  int32_t num_ending, num_numbered;
  bool goes_on;
} tree_node;

typedef struct {
  chl_lang *lang;
  chl_symbols given_phones;
  chl_chars name;
  CHL_VEC(const char *) sorted_words;
  chl_intern node_ids;  // Of a parent and a phone.
  CHL_VEC(tree_node) nodes;
  chl_ints last_nodes;  // By entry.
} lang_maker;

static chl_status add_new_symbol(chl_symbols *table, const char *name, int32_t label) {
  if (chl_symbols_id(table, name) < 0) return chl_symbols_add(table, name, label);
  return chl_fail(CHL_FORMAT, "the symbol \"%s\" would have two meanings", name);
}

static chl_status label_form(int32_t *label, lang_maker *m, int32_t phone,
                             chl_word_position position) {
  static const char *const suffixes[] = {"", "_B", "_E", "_I", "_S"};
  chl_lang *lang = m->lang;
  const char *base = chl_dictionary_phone(&lang->dictionary, phone);
  CHL_TRY(chl_vec_assign(&m->name, base, strlen(base)));
  CHL_TRY(chl_vec_append(&m->name, suffixes[position], strlen(suffixes[position]) + 1));
  *label = chl_symbols_count(&lang->phones);
  if (*lang->options.phone_table != '\0') *label = chl_symbols_id(&m->given_phones, m->name.data);
  if (*label > 0) return add_new_symbol(&lang->phones, m->name.data, *label);
  return chl_fail(
      CHL_INVALID,
      "the phone table%s lacks \"%s\"; was it made with --position-dependent-phones=%s?",
      m->given_phones.origin.text, m->name.data, lang->options.marks_positions ? "false" : "true");
}

static chl_status label_phones(lang_maker *m) {
  chl_lang *lang = m->lang;
  const chl_dictionary *dictionary = &lang->dictionary;
  if (*lang->options.phone_table != '\0') {
    CHL_TRY(chl_symbols_read(&m->given_phones, lang->options.phone_table, 0));
  }
  CHL_TRY(chl_symbols_add(&lang->phones, "<eps>", CHL_EPSILON));
  CHL_TRY(chl_vec_resize_zeroed(&lang->forms, (size_t)chl_intern_count(&dictionary->phones)));
  int32_t highest = 0;
  for (int32_t phone = 0; (size_t)phone < lang->forms.size; phone++) {
    const bool marks = lang->options.marks_positions;
    const int first = marks && phone >= dictionary->num_silence_phones;
    for (int position = first; position < (marks ? CHL_NUM_POSITIONS : 1); position++) {
      int32_t *label = &lang->forms.data[phone].labels[position];
      CHL_TRY(label_form(label, m, phone, (chl_word_position)position));
      highest = CHL_MAX(highest, *label);
    }
  }
  highest = CHL_MAX(highest, chl_symbols_id(&m->given_phones, "#0") - 1);
  if (highest > INT32_MAX / 2) {
    return chl_fail(CHL_LIMIT, "the phone table%s has labels over 2^30",
                    m->given_phones.origin.text);
  }
  lang->first_disambiguation = highest + 1;
  return CHL_OK;
}

static int by_bytes(const void *a, const void *b) {
  return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static chl_status append_word(chl_lang *lang, const char *word) {
  return add_new_symbol(&lang->words, word, chl_symbols_count(&lang->words));
}

static chl_status label_words(lang_maker *m, const char *oov) {
  chl_lang *lang = m->lang;
  const chl_lexicon *lexicon = &lang->dictionary.lexicon;
  if (chl_intern_find(&lexicon->words, oov, strlen(oov)) < 0) {
    return chl_fail(CHL_INVALID, "the lexicon%s lacks \"%s\", which is to stand for unknown words",
                    lexicon->origin.text, oov);
  }
  for (int32_t w = 0; w < chl_intern_count(&lexicon->words); w++) {
    CHL_TRY(chl_vec_push(&m->sorted_words, chl_intern_key(&lexicon->words, w, NULL)));
  }
  if (m->sorted_words.size > 1) {
    qsort((void *)m->sorted_words.data, m->sorted_words.size, sizeof(const char *), by_bytes);
  }
  CHL_TRY(append_word(lang, "<eps>"));
  for (size_t w = 0; w < m->sorted_words.size; w++) {
    CHL_TRY(append_word(lang, m->sorted_words.data[w]));
  }
  lang->oov = chl_symbols_id(&lang->words, oov);
  CHL_TRY(append_word(lang, "#0"));
  CHL_TRY(append_word(lang, "<s>"));
  return append_word(lang, "</s>");
}

static chl_word_position position_at(size_t index, size_t length) {
  if (length == 1) return CHL_WORD_SINGLETON;
  return index == 0 ? CHL_WORD_BEGIN : index + 1 == length ? CHL_WORD_END : CHL_WORD_INTERNAL;
}

static chl_status spell_unknown_word(chl_lang *lang, const chl_pronunciation *details) {
  const chl_lexicon *lexicon = &lang->dictionary.lexicon;
  if (details->length != 1 ||
      lexicon->word_begin.data[details->word + 1] != lexicon->word_begin.data[details->word] + 1) {
    return chl_fail(CHL_INVALID,
                    "the lexicon%s, line %u: to be replaced by a graph, the unknown word must have "
                    "one pronunciation, of one phone",
                    lexicon->origin.text, details->line);
  }
  for (int32_t n = 1; n <= UNKNOWN_WORD_SYMBOLS; n++) {
    CHL_TRY(chl_vec_push(&lang->spellings.symbols, lang->first_disambiguation + n));
  }
  return CHL_OK;
}

static chl_status add_entry(chl_lang *lang, const chl_pronunciation *details) {
  const chl_dictionary *dictionary = &lang->dictionary;
  const char *word = chl_intern_key(&dictionary->lexicon.words, details->word, NULL);
  chl_lang_entry entry = {.details = *details, .word = chl_symbols_id(&lang->words, word)};
  if (entry.word == lang->oov && *lang->options.unknown_word_fst != '\0') {
    CHL_TRY(spell_unknown_word(lang, details));
  } else {
    const chl_span phones = chl_lexicon_phones(&dictionary->lexicon, details);
    for (size_t i = 0; i < phones.size; i++) {
      const chl_phone_forms *forms = &lang->forms.data[dictionary->phone_of.data[phones.data[i]]];
      const chl_word_position position =
          lang->options.marks_positions ? position_at(i, phones.size) : CHL_OUTSIDE_WORD;
      CHL_TRY(chl_vec_push(&lang->spellings.symbols, forms->labels[position]));
    }
  }
  CHL_TRY(chl_strings_close(&entry.phones, &lang->spellings));
  return chl_vec_push(&lang->entries, entry);
}

static int by_line(const void *left, const void *right) {
  const chl_lang_entry *a = left, *b = right;
  return (a->details.line > b->details.line) - (a->details.line < b->details.line);
}

static chl_status add_entries(chl_lang *lang) {
  const chl_lexicon *lexicon = &lang->dictionary.lexicon;
  for (size_t i = 0; i < lexicon->pronunciations.size; i++) {
    CHL_TRY(add_entry(lang, &lexicon->pronunciations.data[i]));
  }
  qsort(lang->entries.data, lang->entries.size, sizeof *lang->entries.data, by_line);
  return CHL_OK;
}

static chl_status add_to_tree(lang_maker *m, chl_span phones) {
  int32_t node = -1;
  for (size_t i = 0; i < phones.size; i++) {
    const int32_t key[] = {node, phones.data[i]};
    CHL_TRY(chl_intern_add(&node, &m->node_ids, key, sizeof key));
    CHL_TRY(chl_vec_resize_zeroed(&m->nodes, (size_t)chl_intern_count(&m->node_ids)));
    m->nodes.data[node].goes_on |= i + 1 < phones.size;
    m->nodes.data[node].num_ending += i + 1 == phones.size;
  }
  return chl_vec_push(&m->last_nodes, node);
}

// A pronunciation that is, or begins, another gets a symbol after it, so that L o G can be
// determinised. Gives the highest number used.
static chl_status disambiguate(int32_t *highest, lang_maker *m) {
  chl_lang *lang = m->lang;
  for (size_t i = 0; i < lang->entries.size; i++) {
    CHL_TRY(add_to_tree(m, chl_strings_get(&lang->spellings, lang->entries.data[i].phones)));
  }
  const int32_t reserved = *lang->options.unknown_word_fst != '\0' ? UNKNOWN_WORD_SYMBOLS : 0;
  *highest = reserved;
  for (size_t i = 0; i < lang->entries.size; i++) {
    tree_node *node = &m->nodes.data[m->last_nodes.data[i]];
    if (node->num_ending == 1 && !node->goes_on) continue;
    lang->entries.data[i].disambiguation = reserved + ++node->num_numbered;
    *highest = CHL_MAX(*highest, lang->entries.data[i].disambiguation);
  }
  return CHL_OK;
}

static chl_status pass_symbol(chl_lang *lang, const char *name) {
  CHL_TRY(chl_vec_push(&lang->passed_phones, chl_symbols_id(&lang->phones, name)));
  return chl_vec_push(&lang->passed_words, chl_symbols_id(&lang->words, name));
}

static chl_status add_word_symbol(void *context, const chl_lines *lines) {
  chl_lang *lang = context;
  const char *name = lines->text;
  int32_t number;
  if (lines->fields.size != 1 || name[0] != '#' || name[1] == '\0' ||
      chl_parse_int32(&number, name + 1, strlen(name + 1))) {
    return chl_fail(CHL_FORMAT, "expected one symbol: # and then a name that is not a number");
  }
  CHL_TRY(add_new_symbol(&lang->phones, name, ++lang->last_disambiguation));
  CHL_TRY(append_word(lang, name));
  return pass_symbol(lang, name);
}

static chl_status label_disambiguation(lang_maker *m) {
  chl_lang *lang = m->lang;
  int32_t highest;
  CHL_TRY(disambiguate(&highest, m));
  highest += lang->options.num_extra_disambiguation;
  for (int32_t n = 0; n <= highest; n++) {
    char name[CHL_NUMBER_SIZE];
    snprintf(name, sizeof name, "#%d", n);
    CHL_TRY(add_new_symbol(&lang->phones, name, lang->first_disambiguation + n));
  }
  lang->silence_disambiguation = lang->last_disambiguation = lang->first_disambiguation + highest;
  CHL_TRY(pass_symbol(lang, "#0"));
  if (*lang->options.word_disambiguation == '\0') return CHL_OK;
  return chl_read_lines(lang->options.word_disambiguation, 0, add_word_symbol, lang);
}

static chl_status make_lang(lang_maker *m, const char *dictionary_folder, const char *oov) {
  chl_lang *lang = m->lang;
  CHL_TRY(chl_dictionary_read(&lang->dictionary, dictionary_folder));
  CHL_TRY(chl_context(label_phones(m), "%s", dictionary_folder));
  CHL_TRY(label_words(m, oov));
  CHL_TRY(add_entries(lang));
  CHL_TRY(label_disambiguation(m));
  if (*lang->options.unknown_word_fst == '\0') return CHL_OK;
  return chl_read_phone_graph(&lang->unknown_word, lang->options.unknown_word_fst, &lang->phones);
}

chl_status chl_lang_make(chl_lang *out, const char *dictionary_folder, const char *oov,
                         const chl_lang_options *options) {
  chl_lang_clear(out);
  out->options = *options;
  lang_maker m = {.lang = out};
  const chl_status status = make_lang(&m, dictionary_folder, oov);
  chl_symbols_clear(&m.given_phones);
  chl_vec_clear(&m.name);
  chl_vec_clear(&m.sorted_words);
  chl_intern_clear(&m.node_ids);
  chl_vec_clear(&m.nodes);
  chl_vec_clear(&m.last_nodes);
  if (status != CHL_OK) chl_lang_clear(out);
  return status;
}

void chl_lang_clear(chl_lang *lang) {
  chl_dictionary_clear(&lang->dictionary);
  chl_symbols_clear(&lang->phones);
  chl_symbols_clear(&lang->words);
  chl_vec_clear(&lang->forms);
  chl_vec_clear(&lang->entries);
  chl_strings_clear(&lang->spellings);
  chl_vec_clear(&lang->passed_phones);
  chl_vec_clear(&lang->passed_words);
  chl_fst_clear(&lang->unknown_word);
  *lang = (chl_lang){0};
}
