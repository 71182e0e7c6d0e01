// Each pronunciation is a chain of arcs, the first of which writes the word. The chains leave from
// and return to a few hubs, in one of three shapes:
//
//   no silence     One hub, which is also the start.
//   plain silence  Words leave one hub. They end there, or in a state that reads silence first.
//   silence model  One hub after silence and one after none, so that the probability of silence can
//                  depend on the words on both sides (Chen, Xu, Wu, Povey and Khudanpur, 2015).
#include "lang/lexicon_fst.h"

#include "fst/builder.h"
#include "fst/sort.h"

enum { START, AFTER_WORD, SILENCE };

typedef struct {
  const chl_lang *lang;
  bool disambiguate;
  int32_t silence, silence_symbol;
  chl_builder builder;
  chl_ints labels;
} lexicon_maker;

static void add_arc(lexicon_maker *m, int32_t from, int32_t to, int32_t phone, int32_t word,
                    double probability) {
  if (probability == 0) return;
  chl_builder_add_arc(&m->builder, from,
                      (chl_arc){phone, word, to, chl_tropical((float)(0 - log(probability)))});
}

static void add_unknown_word(lexicon_maker *m, int32_t from, int32_t to) {
  const chl_fst *graph = &m->lang->unknown_word;
  const int32_t first = (int32_t)m->builder.final.size;
  chl_builder_ensure_states(&m->builder, first + graph->num_states);
  add_arc(m, from, first + graph->start, CHL_EPSILON, CHL_EPSILON, 1);
  for (int32_t s = 0; s < graph->num_states; s++) {
    for (size_t i = graph->arc_begin[s]; i < graph->arc_begin[s + 1]; i++) {
      chl_arc arc = graph->arcs[i];
      arc.next += first;
      chl_builder_add_arc(&m->builder, first + s, arc);
    }
    if (!chl_fst_is_final(graph, s)) continue;
    chl_builder_add_arc(&m->builder, first + s,
                        (chl_arc){CHL_EPSILON, CHL_EPSILON, to, graph->final[s]});
  }
}

// Adds arcs for labels 1 up to `count` of an entry, from `state` on. Returns the state after them.
static int32_t add_chain(lexicon_maker *m, const chl_lang_entry *entry, int32_t state,
                         size_t count) {
  const bool is_unknown = entry->word == m->lang->oov && !chl_fst_is_empty(&m->lang->unknown_word);
  for (size_t i = 1; i < count; i++) {
    const int32_t next = chl_builder_add_state(&m->builder);
    if (is_unknown && i == 1) {
      add_unknown_word(m, state, next);
    } else {
      add_arc(m, state, next, m->labels.data[i], CHL_EPSILON, 1);
    }
    state = next;
  }
  return state;
}

// The word's last phone leads straight to a hub.
static void add_plain_entry(lexicon_maker *m, const chl_lang_entry *entry) {
  const double silence = m->lang->options.silence_probability;
  const int32_t hub = silence > 0 ? AFTER_WORD : START;
  const size_t last = m->labels.size - 1;
  int32_t state = hub, word = entry->word;
  double probability = entry->details.probability;
  if (last > 0) {
    state = chl_builder_add_state(&m->builder);
    add_arc(m, hub, state, m->labels.data[0], word, probability);
    state = add_chain(m, entry, state, last);
    word = CHL_EPSILON;
    probability = 1;
  }
  add_arc(m, state, hub, m->labels.data[last], word, probability * (1 - silence));
  add_arc(m, state, SILENCE, m->labels.data[last], word, probability * silence);
}

static void add_choice_of_silence(lexicon_maker *m, int32_t state, double silence) {
  add_arc(m, state, AFTER_WORD, m->silence_symbol, CHL_EPSILON, 1 - silence);
  add_arc(m, state, SILENCE, m->silence, CHL_EPSILON, silence);
}

static void add_modelled_entry(lexicon_maker *m, const chl_lang_entry *entry) {
  const chl_pronunciation *details = &entry->details;
  const double probability = details->probability;
  const int32_t state = chl_builder_add_state(&m->builder), phone = m->labels.data[0];
  add_arc(m, AFTER_WORD, state, phone, entry->word, probability * details->no_silence_before);
  add_arc(m, SILENCE, state, phone, entry->word, probability * details->silence_before);
  add_choice_of_silence(m, add_chain(m, entry, state, m->labels.size), details->silence_after);
}

// A hub that words leave may end the sentence, and lets G's own symbols through.
static void add_hub(lexicon_maker *m, int32_t state, double ending) {
  const chl_lang *lang = m->lang;
  chl_builder_ensure_states(&m->builder, state + 1);
  chl_builder_set_final(&m->builder, state, chl_tropical((float)(0 - log(ending))));
  for (size_t i = 0; i < lang->passed_words.size && m->disambiguate; i++) {
    add_arc(m, state, state, lang->passed_phones.data[i], lang->passed_words.data[i], 1);
  }
}

static void add_hubs(lexicon_maker *m) {
  const chl_dictionary *dictionary = &m->lang->dictionary;
  const double silence = m->lang->options.silence_probability;
  if (dictionary->has_silence_model) {
    add_hub(m, AFTER_WORD, dictionary->no_silence_before_end);
    add_hub(m, SILENCE, dictionary->silence_before_end);
    add_choice_of_silence(m, START, dictionary->silence_at_start);
  } else if (silence > 0) {
    add_hub(m, AFTER_WORD, 1);
    chl_builder_ensure_states(&m->builder, SILENCE + 1);
    add_arc(m, START, AFTER_WORD, CHL_EPSILON, CHL_EPSILON, 1 - silence);
    add_arc(m, START, SILENCE, CHL_EPSILON, CHL_EPSILON, silence);
    const int32_t next = m->disambiguate ? chl_builder_add_state(&m->builder) : AFTER_WORD;
    add_arc(m, SILENCE, next, m->silence, CHL_EPSILON, 1);
    if (m->disambiguate) add_arc(m, next, AFTER_WORD, m->silence_symbol, CHL_EPSILON, 1);
  } else {
    add_hub(m, START, 1);
  }
}

static chl_status make_graph(chl_fst *out, lexicon_maker *m) {
  const chl_lang *lang = m->lang;
  add_hubs(m);
  for (size_t i = 0; i < lang->entries.size; i++) {
    const chl_lang_entry *entry = &lang->entries.data[i];
    const chl_span phones = chl_strings_get(&lang->spellings, entry->phones);
    CHL_TRY(chl_vec_assign(&m->labels, phones.data, phones.size));
    if (m->disambiguate && entry->disambiguation > 0) {
      CHL_TRY(chl_vec_push(&m->labels, lang->first_disambiguation + entry->disambiguation));
    }
    (lang->dictionary.has_silence_model ? add_modelled_entry : add_plain_entry)(m, entry);
  }
  CHL_TRY(chl_builder_finish(out, &m->builder));
  return chl_fst_sort_arcs(out, CHL_OUTPUT_LABELS);
}

chl_status chl_make_lexicon_fst(chl_fst *out, const chl_lang *lang, bool disambiguate) {
  lexicon_maker m = {.lang = lang,
                     .disambiguate = disambiguate,
                     .silence = chl_lang_silence(lang),
                     .silence_symbol = disambiguate ? lang->silence_disambiguation : CHL_EPSILON};
  const chl_status status = make_graph(out, &m);
  chl_builder_clear(&m.builder);
  chl_vec_clear(&m.labels);
  return status;
}
