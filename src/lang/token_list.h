// A model's tokens as files give them: names with their columns, in any order.
#ifndef CHL_LANG_TOKEN_LIST_H
#define CHL_LANG_TOKEN_LIST_H

#include "io/input.h"

typedef struct {
  const char *name;
  int32_t column;
} chl_listed_token;

typedef struct {
  chl_arena names;
  CHL_VEC(chl_listed_token) tokens;
} chl_token_list;

static inline chl_status chl_token_list_add(chl_token_list *list, const char *name, size_t length,
                                            int32_t column) {
  const char *copy = chl_arena_copy_text(&list->names, name, length);
  CHL_TRY(list->names.status);
  return chl_vec_push(&list->tokens, (chl_listed_token){copy, column});
}

// Reads a JSON object of names and whole numbers, as Hugging Face's vocab.json is.
CHL_MUST_USE chl_status chl_read_vocab_json(chl_token_list *out, chl_input *in);

#endif
