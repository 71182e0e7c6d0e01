#include "egs/language.h"

static const char *find_language(const char *key) {
  static const char field[] = "lang=";
  for (const char *mark = strrchr(key, '?'); mark != NULL; mark = strchr(mark + 1, '&')) {
    if (strncmp(mark + 1, field, strlen(field)) == 0) return mark + 1 + strlen(field);
  }
  return "";
}

chl_status chl_example_take_language(chl_example *example, const char *key) {
  const char *language = find_language(key);
  chl_chars *name = &example->outputs.data[0].name;
  CHL_TRY(chl_example_set_name(name, "output-"));
  CHL_TRY(chl_vec_append(name, language, strcspn(language, "&")));
  CHL_TRY(chl_vec_push(name, '\0'));
  name->size--;
  return chl_context(chl_example_check_name(name), "the language in the key");
}

const char *chl_example_language(const chl_example *example) {
  const char *name = example->outputs.data[0].name.data, *dash = strchr(name, '-');
  return dash == NULL ? name : dash + 1;
}
