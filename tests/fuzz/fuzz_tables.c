// Archives of numbers and words, scp lists and symbol tables, gzipped or not. The first byte
// chooses what the rest is read as. A list is only parsed: what it names is never opened.
#include <stdio.h>

#include "base/intern.h"
#include "base/macros.h"
#include "io/basic.h"
#include "io/float_pairs.h"
#include "io/script.h"
#include "io/sparse.h"
#include "io/symbols.h"
#include "io/table.h"
#include "table_checks.h"

enum { MAX_RECORDS = 20, NAME_SIZE = 64 };

static const chl_codec *const codecs[] = {
    &chl_int32_codec,       &chl_float_codec, &chl_int_vector_codec, &chl_int_pairs_codec,
    &chl_float_pairs_codec, &chl_token_codec, &chl_tokens_codec,     &chl_posterior_codec,
};

static const char *const forms[] = {"ark", "ark,p", "ark,s", "ark,s,cs", "ark,o,p"};

static void expect_located(chl_status status, const char *path) {
  fuzz_expect(!chl_failed(status) ||
              (status == CHL_FORMAT && strstr(chl_error_message(), path) != NULL));
}

static chl_status read_in_order(chl_intern *keys, const char *rspecifier, const chl_codec *codec) {
  chl_reader *reader;
  CHL_TRY(chl_reader_open(&reader, rspecifier, codec, 0));
  void *object = chl_alloc_zeroed(1, codec->size);
  chl_status status = CHL_OK;
  const char *key;
  for (int i = 0; i < MAX_RECORDS && (status = chl_reader_next(&key, object, reader)) == CHL_OK;
       i++) {
    int32_t id;
    fuzz_expect(chl_intern_add(&id, keys, key, strlen(key)) == CHL_OK);
    fuzz_check_object(object, codec);
  }
  codec->clear(object);
  chl_free(object);
  return chl_reader_close(reader, status);
}

// Forwards, then backwards, then for a key that no archive has.
static chl_status look_up(const chl_intern *keys, const char *rspecifier, const chl_codec *codec) {
  chl_lookup *lookup;
  CHL_TRY(chl_lookup_open(&lookup, rspecifier, codec, 0));
  const int32_t count = chl_intern_count(keys);
  const void *found;
  chl_status status = CHL_OK;
  for (int32_t i = 0; status == CHL_OK && i < 2 * count; i++) {
    const char *key = chl_intern_key(keys, i < count ? i : 2 * count - 1 - i, NULL);
    status = chl_lookup_find(&found, lookup, key);
    fuzz_expect(status != CHL_OK || found != NULL || strstr(rspecifier, ",s") != NULL);
  }
  if (status == CHL_OK) status = chl_lookup_find(&found, lookup, "\xff \xff");
  fuzz_expect(found == NULL);
  return chl_lookup_close(lookup, status);
}

static void check_archive(const char *path, const char *form, const chl_codec *codec) {
  char rspecifier[NAME_SIZE];
  snprintf(rspecifier, sizeof rspecifier, "%s:%s", form, path);
  chl_intern keys = {0};
  expect_located(read_in_order(&keys, rspecifier, codec), path);
  expect_located(look_up(&keys, rspecifier, codec), path);
  chl_intern_clear(&keys);
}

static void check_list(const char *path) {
  chl_script script = {0};
  expect_located(chl_script_load(&script, path, 0), path);
  for (size_t i = 0; i < script.starts.size; i++) {
    const char *location = chl_script_find(&script, chl_intern_key(&script.keys, (int32_t)i, NULL));
    fuzz_expect(location != NULL && chl_location_length(location) > 0);
    chl_name name;
    fuzz_expect(chl_parse_rxfilename(&name, location, 0) != CHL_OK ||
                name.kind != CHL_NAME_COMMAND);
  }
  chl_script_clear(&script);
}

static void check_symbols(const char *path) {
  chl_symbols symbols = {0};
  expect_located(chl_symbols_read(&symbols, path, 0), path);
  for (int32_t entry = 0; entry < chl_symbols_count(&symbols); entry++) {
    const int32_t id = chl_symbols_id_at(&symbols, entry);
    fuzz_expect(chl_symbols_id(&symbols, chl_symbols_name(&symbols, id)) == id);
  }
  chl_symbols_clear(&symbols);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size == 0) return 0;
  const char *path = fuzz_file(data + 1, size - 1);
  const size_t kind = data[0] % 16, form = data[0] / 16 % CHL_COUNT(forms);
  if (kind < CHL_COUNT(codecs)) {
    check_archive(path, forms[form], codecs[kind]);
  } else {
    (kind % 2 == 0 ? check_list : check_symbols)(path);
  }
  return 0;
}
