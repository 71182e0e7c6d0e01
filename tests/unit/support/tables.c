#include "support/tables.h"

chl_status copy_table(const char *rspecifier, const char *wspecifier, const chl_codec *codec) {
  void *object = chl_alloc_zeroed(1, codec->size);
  if (object == NULL) return CHL_NOMEM;
  chl_reader *reader = NULL;
  chl_writer *writer;
  const char *key;
  chl_status status = chl_writer_open(&writer, wspecifier, codec, CHL_ALLOW_COMMANDS);
  if (status == CHL_OK) status = chl_reader_open(&reader, rspecifier, codec, CHL_ALLOW_COMMANDS);
  while (status == CHL_OK && (status = chl_reader_next(&key, object, reader)) == CHL_OK) {
    status = chl_writer_put(writer, key, object);
  }
  codec->clear(object);
  chl_free(object);
  return chl_writer_close(writer, chl_reader_close(reader, status));
}
