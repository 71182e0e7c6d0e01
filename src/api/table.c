// Tables, with a CHL_TYPE_* in place of a codec.
#include "io/table.h"

#include "api/object.h"

// A public lookup or writer is the internal one under another name. A reader also needs its codec.
struct chl_table_reader {
  chl_reader *records;
  const chl_codec *codec;
};

chl_status chl_table_reader_open(chl_table_reader **out, const char *rspecifier, int32_t type,
                                 uint32_t flags) {
  const chl_codec *codec;
  *out = NULL;
  CHL_TRY(chl_codec_of(&codec, type));
  CHL_TRY(chl_check_flags(flags));
  chl_table_reader *reader = chl_alloc_zeroed(1, sizeof *reader);
  if (reader == NULL) return CHL_NOMEM;
  reader->codec = codec;
  const chl_status status = chl_reader_open(&reader->records, rspecifier, codec, flags);
  if (status == CHL_OK) {
    *out = reader;
  } else {
    chl_free(reader);
  }
  return status;
}

chl_status chl_table_read(const char **key, void *object, chl_table_reader *reader) {
  const chl_status status = chl_reader_next(key, object, reader->records);
  // Half a record would break what the other calls take for granted.
  if (status != CHL_OK) reader->codec->clear(object);
  return status;
}

chl_status chl_table_reader_close(chl_table_reader *reader) {
  if (reader == NULL) return CHL_OK;
  const chl_status status = chl_reader_close(reader->records, CHL_OK);
  chl_free(reader);
  return status;
}

chl_status chl_table_lookup_open(chl_table_lookup **out, const char *rspecifier, int32_t type,
                                 uint32_t flags) {
  const chl_codec *codec;
  chl_lookup *lookup;
  *out = NULL;
  CHL_TRY(chl_codec_of(&codec, type));
  CHL_TRY(chl_check_flags(flags));
  CHL_TRY(chl_lookup_open(&lookup, rspecifier, codec, flags));
  *out = (chl_table_lookup *)lookup;
  return CHL_OK;
}

chl_status chl_table_find(const void **object, chl_table_lookup *lookup, const char *key) {
  return chl_lookup_find(object, (chl_lookup *)lookup, key);
}

chl_status chl_table_lookup_close(chl_table_lookup *lookup) {
  return chl_lookup_close((chl_lookup *)lookup, CHL_OK);
}

chl_status chl_table_writer_open(chl_table_writer **out, const char *wspecifier, int32_t type,
                                 uint32_t flags) {
  const chl_codec *codec;
  chl_writer *writer;
  *out = NULL;
  CHL_TRY(chl_writing_codec_of(&codec, type));
  CHL_TRY(chl_check_flags(flags));
  // Commands take an empty specifier to mean "discard"; for a library it would hide a mistake.
  if (wspecifier[0] == '\0') return chl_fail(CHL_INVALID, "the specifier is empty");
  CHL_TRY(chl_writer_open(&writer, wspecifier, codec, flags));
  *out = (chl_table_writer *)writer;
  return CHL_OK;
}

chl_status chl_table_write(chl_table_writer *writer, const char *key, const void *object) {
  return chl_writer_put((chl_writer *)writer, key, object);
}

chl_status chl_table_writer_close(chl_table_writer *writer) {
  return chl_writer_close((chl_writer *)writer, CHL_OK);
}

chl_status chl_table_writer_abandon(chl_table_writer *writer) {
  chl_writer_abandon((chl_writer *)writer);
  return chl_table_writer_close(writer);
}
