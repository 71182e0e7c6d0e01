// Most tables are written twice, as NAME.txt with symbols and as NAME.int with their labels, so
// both are put together side by side.
#include "lang/lang_folder.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/macros.h"
#include "base/sort.h"
#include "fst/io.h"
#include "io/folder.h"
#include "io/lines.h"
#include "lang/lexicon_fst.h"

static const char *const position_names[] = {"nonword", "begin", "end", "internal", "singleton"};

// A line of align_lexicon.txt.
typedef struct {
  const chl_lang *lang;
  int32_t word;
  chl_span phones;
} aligned_word;

typedef struct {
  const char *folder;
  chl_lang lang;
  chl_output names, labels;  // The table in hand.
  chl_ints list;
  CHL_VEC(aligned_word) aligned;
  chl_fst lexicon;
} lang_writer;

// Fields are parted by one space.
static void put_field(chl_output *out, const char *text) {
  const chl_bytes *bytes = &out->buffer;
  if (bytes->size > 0 && bytes->data[bytes->size - 1] != '\n') chl_output_char(out, ' ');
  chl_output_text(out, text);
}

static void put_label(chl_output *out, int32_t label) {
  put_field(out, "");
  chl_output_int(out, label);
}

static void put_text(lang_writer *w, const char *text) {
  put_field(&w->names, text);
  put_field(&w->labels, text);
}

static void put_symbol(lang_writer *w, const chl_symbols *table, int32_t label) {
  put_field(&w->names, chl_symbols_name(table, label));
  put_label(&w->labels, label);
}

static void end_line(lang_writer *w) {
  chl_output_char(&w->names, '\n');
  chl_output_char(&w->labels, '\n');
}

// Writes out `text` and empties it.
static chl_status save(const lang_writer *w, chl_output *text, const char *stem,
                       const char *ending) {
  CHL_TRY(text->status);
  char name[64];
  snprintf(name, sizeof name, "%s%s", stem, ending);
  const chl_path path = chl_join_path(w->folder, name);
  chl_output out;
  CHL_TRY(chl_output_open(&out, path.text, 0));
  chl_output_write(&out, text->buffer.data, text->buffer.size);
  text->buffer.size = 0;
  return chl_output_close(&out, CHL_OK);
}

static chl_status save_table(lang_writer *w, const char *stem) {
  CHL_TRY(save(w, &w->names, stem, ".txt"));
  return save(w, &w->labels, stem, ".int");
}

// Writes `list` in both forms, and with colons as NAME.csl.
static chl_status save_list(lang_writer *w, const char *stem) {
  for (size_t i = 0; i < w->list.size; i++) {
    put_symbol(w, &w->lang.phones, w->list.data[i]);
    end_line(w);
  }
  CHL_TRY(save_table(w, stem));
  for (size_t i = 0; i < w->list.size; i++) {
    chl_output_printf(&w->labels, "%d%c", w->list.data[i], i + 1 < w->list.size ? ':' : '\n');
  }
  return save(w, &w->labels, stem, ".csl");
}

static chl_status save_symbols(lang_writer *w, const chl_symbols *table, const char *stem) {
  CHL_TRY(chl_vec_resize(&w->list, (size_t)chl_symbols_count(table)));
  for (size_t i = 0; i < w->list.size; i++) w->list.data[i] = chl_symbols_id_at(table, (int32_t)i);
  chl_sort_ints(w->list.data, w->list.size);
  for (size_t i = 0; i < w->list.size; i++) {
    put_field(&w->names, chl_symbols_name(table, w->list.data[i]));
    chl_output_printf(&w->names, " %d\n", w->list.data[i]);
  }
  return save(w, &w->names, stem, ".txt");
}

typedef enum { SILENCE, SPEECH } phone_class;

static chl_span phones_of(const chl_dictionary *dictionary, phone_class which) {
  const size_t split = (size_t)dictionary->num_silence_phones;
  const chl_span all = chl_span_of(&dictionary->lines.symbols);
  return which == SILENCE ? (chl_span){all.data, split}
                          : (chl_span){all.data + split, all.size - split};
}

// Sets `list` to the labels of all forms of some phones.
static chl_status list_forms(lang_writer *w, chl_span phones) {
  w->list.size = 0;
  for (size_t i = 0; i < phones.size; i++) {
    const int32_t *labels = w->lang.forms.data[phones.data[i]].labels;
    for (int position = 0; position < CHL_NUM_POSITIONS; position++) {
      if (labels[position] != CHL_EPSILON) CHL_TRY(chl_vec_push(&w->list, labels[position]));
    }
  }
  return CHL_OK;
}

static chl_status put_forms(lang_writer *w, chl_span phones) {
  CHL_TRY(list_forms(w, phones));
  for (size_t i = 0; i < w->list.size; i++) put_symbol(w, &w->lang.phones, w->list.data[i]);
  end_line(w);
  return CHL_OK;
}

static chl_status write_lists(lang_writer *w) {
  const chl_lang *lang = &w->lang;
  CHL_TRY(list_forms(w, phones_of(&lang->dictionary, SILENCE)));
  CHL_TRY(save_list(w, "phones/silence"));
  CHL_TRY(save_list(w, "phones/context_indep"));
  CHL_TRY(list_forms(w, phones_of(&lang->dictionary, SPEECH)));
  CHL_TRY(save_list(w, "phones/nonsilence"));
  const int32_t silence = chl_lang_silence(lang);
  CHL_TRY(chl_vec_assign(&w->list, &silence, 1));
  CHL_TRY(save_list(w, "phones/optional_silence"));
  w->list.size = 0;
  for (int32_t label = lang->first_disambiguation; label <= lang->last_disambiguation; label++) {
    CHL_TRY(chl_vec_push(&w->list, label));
  }
  return save_list(w, "phones/disambig");
}

// The sets of phones that share a root of the tree; as roots, each says how it may be split.
static chl_status write_sets(lang_writer *w, bool as_roots) {
  const chl_dictionary *dictionary = &w->lang.dictionary;
  int32_t line = 1;
  if (w->lang.options.shares_silence) {
    if (as_roots) put_text(w, "not-shared not-split");
    CHL_TRY(put_forms(w, phones_of(dictionary, SILENCE)));
    line += dictionary->num_silence_lines;
  }
  for (; (size_t)line <= dictionary->lines.ends.size; line++) {
    if (as_roots) put_text(w, "shared split");
    CHL_TRY(put_forms(w, chl_strings_get(&dictionary->lines, line)));
  }
  return save_table(w, as_roots ? "phones/roots" : "phones/sets");
}

static void put_position_questions(lang_writer *w, phone_class which) {
  const chl_span phones = phones_of(&w->lang.dictionary, which);
  for (int position = which == SPEECH; position < CHL_NUM_POSITIONS; position++) {
    for (size_t i = 0; i < phones.size; i++) {
      put_symbol(w, &w->lang.phones, w->lang.forms.data[phones.data[i]].labels[position]);
    }
    chl_output_char(&w->names, ' ');  // As in Kaldi's file.
    end_line(w);
  }
}

static chl_status write_questions(lang_writer *w) {
  const chl_strings *questions = &w->lang.dictionary.questions;
  for (int32_t line = 1; (size_t)line <= questions->ends.size; line++) {
    CHL_TRY(put_forms(w, chl_strings_get(questions, line)));
  }
  if (w->lang.options.marks_positions) {
    put_position_questions(w, SPEECH);
    put_position_questions(w, SILENCE);
  }
  return save_table(w, "phones/extra_questions");
}

static void put_boundary(lang_writer *w, int32_t phone, int position) {
  put_symbol(w, &w->lang.phones, phone);
  put_text(w, position_names[position]);
  end_line(w);
}

static chl_status put_given_boundary(void *context, const chl_lines *lines) {
  lang_writer *w = context;
  const int32_t phone = chl_symbols_id(&w->lang.phones, lines->fields.data[0]);
  for (int position = 0; position < CHL_NUM_POSITIONS && phone > 0; position++) {
    if (lines->fields.size != 2 || strcmp(lines->fields.data[1], position_names[position]) != 0)
      continue;
    put_boundary(w, phone, position);
    return CHL_OK;
  }
  return chl_fail(
      CHL_FORMAT,
      "expected a phone of the dictionary, and nonword, begin, end, internal or singleton");
}

// If positions are not marked, the dictionary may have a table of its own.
static chl_status put_boundaries(lang_writer *w, const char *dictionary_folder) {
  if (!w->lang.options.marks_positions) {
    const chl_path path = chl_join_path(dictionary_folder, "word_boundary.txt");
    return chl_file_exists(path.text) ? chl_read_lines(path.text, 0, put_given_boundary, w)
                                      : CHL_OK;
  }
  for (size_t phone = 0; phone < w->lang.forms.size; phone++) {
    const int32_t *labels = w->lang.forms.data[phone].labels;
    for (int position = 0; position < CHL_NUM_POSITIONS; position++) {
      if (labels[position] != CHL_EPSILON) put_boundary(w, labels[position], position);
    }
  }
  return CHL_OK;
}

// As `sort` orders the lines in the C locale.
static int by_text(const void *left, const void *right) {
  const aligned_word *a = left, *b = right;
  const chl_lang *lang = a->lang;
  if (a->word != b->word) {
    return strcmp(chl_symbols_name(&lang->words, a->word), chl_symbols_name(&lang->words, b->word));
  }
  for (size_t i = 0; i < a->phones.size && i < b->phones.size; i++) {
    if (a->phones.data[i] == b->phones.data[i]) continue;
    return strcmp(chl_symbols_name(&lang->phones, a->phones.data[i]),
                  chl_symbols_name(&lang->phones, b->phones.data[i]));
  }
  return (a->phones.size > b->phones.size) - (a->phones.size < b->phones.size);
}

static chl_status write_align_lexicon(lang_writer *w) {
  const chl_lang *lang = &w->lang;
  const int32_t silence = chl_lang_silence(lang);
  CHL_TRY(chl_vec_push(&w->aligned, (aligned_word){lang, CHL_EPSILON, {&silence, 1}}));
  for (size_t i = 0; i < lang->entries.size; i++) {
    const chl_lang_entry *entry = &lang->entries.data[i];
    const chl_span phones = chl_strings_get(&lang->spellings, entry->phones);
    CHL_TRY(chl_vec_push(&w->aligned, (aligned_word){lang, entry->word, phones}));
  }
  qsort(w->aligned.data, w->aligned.size, sizeof *w->aligned.data, by_text);
  for (const aligned_word *line = w->aligned.data; line != w->aligned.data + w->aligned.size;
       line++) {
    put_symbol(w, &lang->words, line->word);
    put_symbol(w, &lang->words, line->word);
    for (size_t i = 0; i < line->phones.size; i++)
      put_symbol(w, &lang->phones, line->phones.data[i]);
    end_line(w);
  }
  return save_table(w, "phones/align_lexicon");
}

static chl_status write_special_words(lang_writer *w) {
  const chl_lang *lang = &w->lang;
  put_symbol(w, &lang->words, lang->oov);
  end_line(w);
  CHL_TRY(save_table(w, "oov"));
  for (size_t i = 0; i < lang->passed_words.size; i++) {
    put_symbol(w, &lang->words, lang->passed_words.data[i]);
    end_line(w);
  }
  CHL_TRY(save(w, &w->names, "phones/wdisambig", ".txt"));
  CHL_TRY(save(w, &w->labels, "phones/wdisambig_words", ".int"));
  for (size_t i = 0; i < lang->passed_phones.size; i++) {
    chl_output_printf(&w->labels, "%d\n", lang->passed_phones.data[i]);
  }
  return save(w, &w->labels, "phones/wdisambig_phones", ".int");
}

// Speech goes from left to right. In silence, all but the last state may go to any but the first
// (or, from the first, the last), with equal probability.
static chl_status put_hmm(lang_writer *w, phone_class which, int32_t num_states) {
  chl_output *out = &w->names;
  CHL_TRY(list_forms(w, phones_of(&w->lang.dictionary, which)));
  chl_output_text(out, "<TopologyEntry>\n<ForPhones>\n");
  for (size_t i = 0; i < w->list.size; i++) put_label(out, w->list.data[i]);
  chl_output_text(out, "\n</ForPhones>\n");
  for (int32_t s = 0; s < num_states; s++) {
    chl_output_printf(out, "<State> %d <PdfClass> %d ", s, s);
    if (which == SPEECH || s + 1 == num_states) {
      chl_output_printf(out, "<Transition> %d 0.75 <Transition> %d 0.25 ", s, s + 1);
    } else {
      for (int32_t i = 0; i + 1 < num_states; i++) {
        chl_output_printf(out, "<Transition> %d %.15g ", i + (s > 0), 1.0 / (num_states - 1));
      }
    }
    chl_output_text(out, "</State>\n");
  }
  chl_output_printf(out, "<State> %d </State>\n</TopologyEntry>\n", num_states);
  return CHL_OK;
}

static chl_status write_topology(lang_writer *w) {
  chl_output_text(&w->names, "<Topology>\n");
  CHL_TRY(put_hmm(w, SPEECH, w->lang.options.num_speech_states));
  CHL_TRY(put_hmm(w, SILENCE, w->lang.options.num_silence_states));
  chl_output_text(&w->names, "</Topology>\n");
  return save(w, &w->names, "topo", "");
}

static chl_status write_lexicon(lang_writer *w, const char *name, bool disambiguate) {
  CHL_TRY(chl_make_lexicon_fst(&w->lexicon, &w->lang, disambiguate));
  const chl_path path = chl_join_path(w->folder, name);
  return chl_write_fst_file(path.text, &w->lexicon, CHL_LAYOUT_VECTOR, NULL, 0);
}

// Also removes what an earlier lang in the folder may have left, and this one need not replace.
static chl_status prepare_folder(const char *folder) {
  static const char *const leftovers[] = {"word_boundary.txt", "word_boundary.int",
                                          "nonterm_phones_offset.int"};
  CHL_TRY(chl_make_folder(folder));
  const chl_path phones = chl_join_path(folder, "phones");
  CHL_TRY(chl_make_folder(phones.text));
  for (size_t i = 0; i < CHL_COUNT(leftovers); i++) {
    const chl_path path = chl_join_path(phones.text, leftovers[i]);
    CHL_TRY(chl_remove_file(path.text));
  }
  return CHL_OK;
}

static chl_status write_folder(lang_writer *w, const char *dictionary_folder) {
  CHL_TRY(put_boundaries(w, dictionary_folder));
  CHL_TRY(prepare_folder(w->folder));
  if (w->names.buffer.size > 0) CHL_TRY(save_table(w, "phones/word_boundary"));
  CHL_TRY(save_symbols(w, &w->lang.phones, "phones"));
  CHL_TRY(save_symbols(w, &w->lang.words, "words"));
  CHL_TRY(write_lists(w));
  CHL_TRY(write_sets(w, false));
  CHL_TRY(write_sets(w, true));
  CHL_TRY(write_questions(w));
  CHL_TRY(write_align_lexicon(w));
  CHL_TRY(write_special_words(w));
  CHL_TRY(write_topology(w));
  CHL_TRY(write_lexicon(w, "L.fst", false));
  return write_lexicon(w, "L_disambig.fst", true);
}

chl_status chl_make_lang_folder(const char *folder, const char *dictionary_folder, const char *oov,
                                const chl_lang_options *options) {
  lang_writer w = {.folder = folder};
  CHL_TRY(chl_lang_make(&w.lang, dictionary_folder, oov, options));
  const chl_status status = write_folder(&w, dictionary_folder);
  chl_lang_clear(&w.lang);
  chl_vec_clear(&w.names.buffer);
  chl_vec_clear(&w.labels.buffer);
  chl_vec_clear(&w.list);
  chl_vec_clear(&w.aligned);
  chl_fst_clear(&w.lexicon);
  return status;
}
