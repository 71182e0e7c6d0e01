// Sequential access to a table.
#include "base/interrupt.h"
#include "base/macros.h"
#include "io/archive.h"
#include "io/progress_hooks.h"
#include "io/read_ahead.h"
#include "io/script.h"
#include "io/table.h"
#include "prof/range.h"

// A record read in the background.
typedef struct {
  void *object;
  chl_chars key;
} slot;

struct chl_reader {
  const chl_codec *codec;
  bool is_archive, permissive;
  chl_failure failure;

  // With the option bg, these belong to the thread.
  chl_archive archive;
  chl_lines list;
  chl_fetcher fetcher;
  chl_file_guard listed_files;

  chl_read_ahead *ahead;
  slot slots[CHL_READ_AHEAD_SLOTS];
};

static chl_status read_listed(void *object, chl_reader *reader) {
  chl_lines *list = &reader->list;
  for (;;) {
    const char *location = NULL;
    CHL_TRY(chl_script_next(&location, list));
    const chl_status status = chl_script_fetch(object, &reader->fetcher, list->fields.data[0],
                                               location, reader->permissive);
    if (status != CHL_END) return status;
  }
}

static chl_status read_record(const char **key, void *object, chl_reader *reader) {
  CHL_BLOCK_RANGE("read");
  if (reader->is_archive) {
    CHL_TRY(chl_archive_next(object, &reader->archive, reader->codec));
    *key = reader->archive.key.data;
  } else {
    CHL_TRY(chl_lines_locate(read_listed(object, reader), &reader->list));
    *key = reader->list.fields.data[0];
  }
  if (chl_progress.record_read != NULL) {
    chl_progress.record_read(
        chl_input_fraction(reader->is_archive ? &reader->archive.in : &reader->list.in));
  }
  return CHL_OK;
}

static chl_status fill_slot(void *context, int index) {
  chl_reader *reader = context;
  slot *to = &reader->slots[index];
  const char *key = NULL;
  CHL_TRY(read_record(&key, to->object, reader));
  return chl_vec_assign(&to->key, key, strlen(key) + 1);
}

// The caller's old object takes the slot's place, so that its memory is used again.
static chl_status take_slot(const char **key, void *object, chl_reader *reader) {
  int index = 0;
  CHL_TRY(chl_check_interrupt());
  CHL_TRY(chl_read_ahead_next(&index, reader->ahead));
  const slot *taken = &reader->slots[index];
  uint8_t *ours = taken->object, *theirs = object;
  for (size_t i = 0; i < reader->codec->size; i++) CHL_SWAP(ours[i], theirs[i]);
  *key = taken->key.data;
  return CHL_OK;
}

static chl_status start_reading_ahead(chl_reader *reader) {
  for (int i = 0; i < CHL_READ_AHEAD_SLOTS; i++) {
    reader->slots[i].object = chl_alloc_zeroed(1, reader->codec->size);
    if (reader->slots[i].object == NULL) return CHL_NOMEM;
  }
  return chl_read_ahead_start(&reader->ahead, fill_slot, reader);
}

static chl_status open_list(chl_reader *reader, const char *rxfilename, uint32_t flags) {
  reader->fetcher = (chl_fetcher){.codec = reader->codec, .flags = flags};
  CHL_TRY(chl_lines_open(&reader->list, rxfilename, flags));
  return chl_lines_locate(chl_script_guard_files(&reader->listed_files, &reader->list),
                          &reader->list);
}

chl_status chl_reader_open(chl_reader **out, const char *rspecifier, const chl_codec *codec,
                           uint32_t flags) {
  *out = NULL;
  chl_specifier specifier;
  CHL_TRY(chl_parse_rspecifier(&specifier, rspecifier));
  chl_reader *reader = chl_alloc_zeroed(1, sizeof *reader);
  if (reader == NULL) return CHL_NOMEM;
  reader->codec = codec;
  reader->is_archive = specifier.archive;
  reader->permissive = specifier.permissive;
  chl_status status = specifier.archive ? chl_archive_open(&reader->archive, specifier.files,
                                                           specifier.permissive, flags)
                                        : open_list(reader, specifier.files, flags);
  if (status == CHL_OK && specifier.background) status = start_reading_ahead(reader);
  if (status != CHL_OK) return chl_reader_close(reader, status);
  *out = reader;
  return CHL_OK;
}

chl_status chl_reader_next(const char **key, void *object, chl_reader *reader) {
  CHL_TRY(chl_failure_raise(&reader->failure));
  const chl_status status = (reader->ahead != NULL ? take_slot : read_record)(key, object, reader);
  chl_failure_keep(&reader->failure, status);
  return status;
}

chl_status chl_reader_close(chl_reader *reader, chl_status status) {
  if (status == CHL_END) status = CHL_OK;
  if (reader == NULL || !chl_read_ahead_stop(reader->ahead)) return status;
  if (status == CHL_OK) status = chl_failure_raise(&reader->failure);
  for (slot *s = reader->slots; s < reader->slots + CHL_READ_AHEAD_SLOTS; s++) {
    if (s->object != NULL) reader->codec->clear(s->object);
    chl_free(s->object);
    chl_vec_clear(&s->key);
  }
  chl_fetcher_clear(&reader->fetcher);
  chl_file_guard_clear(&reader->listed_files);
  status = chl_lines_close(&reader->list, chl_archive_close(&reader->archive, status));
  chl_free(reader);
  return status;
}
