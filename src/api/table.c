// Tables, with a CHL_TYPE_* in place of a codec.
#include "io/table.h"

#include "api/object.h"

chl_status chl_table_reader_open(chl_reader **out, const char *rspecifier, int32_t type,
                                 uint32_t flags) {
  const chl_codec *codec;
  *out = NULL;
  CHL_TRY(chl_codec_of(&codec, type));
  return chl_reader_open(out, rspecifier, codec, flags);
}

chl_status chl_table_read(const char **key, void *object, chl_reader *reader) {
  return chl_reader_next(key, object, reader);
}

chl_status chl_table_reader_close(chl_reader *reader) { return chl_reader_close(reader, CHL_OK); }

chl_status chl_table_lookup_open(chl_lookup **out, const char *rspecifier, int32_t type,
                                 uint32_t flags) {
  const chl_codec *codec;
  *out = NULL;
  CHL_TRY(chl_codec_of(&codec, type));
  return chl_lookup_open(out, rspecifier, codec, flags);
}

chl_status chl_table_find(const void **object, chl_lookup *lookup, const char *key) {
  return chl_lookup_find(object, lookup, key);
}

chl_status chl_table_lookup_close(chl_lookup *lookup) { return chl_lookup_close(lookup, CHL_OK); }

chl_status chl_table_writer_open(chl_writer **out, const char *wspecifier, int32_t type,
                                 uint32_t flags) {
  const chl_codec *codec;
  *out = NULL;
  CHL_TRY(chl_writing_codec_of(&codec, type));
  // Commands take an empty specifier to mean "discard"; for a library it would hide a mistake.
  if (wspecifier[0] == '\0') return chl_fail(CHL_INVALID, "the specifier is empty");
  return chl_writer_open(out, wspecifier, codec, flags);
}

chl_status chl_table_write(chl_writer *writer, const char *key, const void *object) {
  return chl_writer_put(writer, key, object);
}

chl_status chl_table_writer_close(chl_writer *writer) { return chl_writer_close(writer, CHL_OK); }
