#include "egs/indexed_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/interrupt.h"
#include "base/number.h"
#include "egs/index_folder.h"
#include "io/archive.h"
#include "io/text.h"

enum { MAX_OPEN_FILES = 64 };

// What a ticket stands for. Its files are ids in the reader's `paths`.
typedef struct {
  chl_example_place place;
  int32_t table;
} ticket_entry;

typedef struct {
  chl_example example;
  chl_chars key;
} loaded_example;

typedef struct {
  bool is_open;
  int32_t file;
  int fd;
} open_file_slot;

struct chl_indexed_reader {
  chl_index_folder folder;
  size_t next_piece, next_place;
  bool table_is_empty;    // So far.
  chl_table_index index;  // Of the current piece.
  chl_intern paths;       // Of all files so far.
  chl_ints file_ids;      // In `paths`, for each file of `index`.

  CHL_VEC(ticket_entry) entries;  // A ticket is a position here, in decimal.
  chl_sizes free_entries;
  char ticket[CHL_NUMBER_SIZE];

  open_file_slot open_files[MAX_OPEN_FILES];  // By file, modulo their number.
  chl_bytes bytes;
  chl_output structure;
  CHL_VEC(loaded_example) loaded;
  CHL_VEC(const chl_example *) lent_examples;
  CHL_VEC(const char *) lent_keys;
};

chl_status chl_indexed_reader_new(chl_indexed_reader **out, const char *folder,
                                  const char *const *rspecifiers, size_t count, double share) {
  *out = chl_alloc_zeroed(1, sizeof **out);
  if (*out == NULL) return CHL_NOMEM;
  chl_status status = chl_index_folder_open(&(*out)->folder, folder, rspecifiers, count);
  if (status == CHL_OK) status = chl_index_folder_fill(&(*out)->folder, share);
  if (status != CHL_OK) {
    chl_indexed_reader_free(*out);
    *out = NULL;
  }
  return status;
}

void chl_indexed_reader_free(chl_indexed_reader *reader) {
  if (reader == NULL) return;
  for (int i = 0; i < MAX_OPEN_FILES; i++) {
    if (reader->open_files[i].is_open) close(reader->open_files[i].fd);
  }
  for (size_t i = 0; i < reader->loaded.size; i++) {
    chl_example_clear(&reader->loaded.data[i].example);
    chl_vec_clear(&reader->loaded.data[i].key);
  }
  chl_index_folder_clear(&reader->folder);
  chl_table_index_clear(&reader->index);
  chl_intern_clear(&reader->paths);
  chl_vec_clear(&reader->file_ids);
  chl_vec_clear(&reader->entries);
  chl_vec_clear(&reader->free_entries);
  chl_vec_clear(&reader->bytes);
  chl_vec_clear(&reader->structure.buffer);
  chl_vec_clear(&reader->loaded);
  chl_vec_clear(&reader->lent_examples);
  chl_vec_clear(&reader->lent_keys);
  chl_free(reader);
}

static chl_status enter_piece(const char **empty_table, chl_indexed_reader *reader) {
  const chl_indexed_piece *next = &reader->folder.pieces.data[reader->next_piece++];
  CHL_TRY(chl_load_piece_index(&reader->index, next));
  reader->next_place = 0;
  reader->table_is_empty =
      (next->piece.piece == 0 || reader->table_is_empty) && reader->index.places.size == 0;
  if (reader->table_is_empty && next->piece.piece + 1 == next->piece.num_pieces)
    *empty_table = next->rspecifier;
  CHL_TRY(chl_vec_resize(&reader->file_ids, reader->index.stamps.size));
  for (size_t i = 0; i < reader->file_ids.size; i++) {
    size_t length;
    const char *path = chl_intern_key(&reader->index.paths, (int32_t)i, &length);
    CHL_TRY(chl_intern_add(&reader->file_ids.data[i], &reader->paths, path, length));
  }
  return CHL_OK;
}

chl_status chl_indexed_reader_next(const char **ticket, const char **empty_table,
                                   chl_indexed_reader *reader) {
  *ticket = *empty_table = NULL;
  while (reader->next_place == reader->index.places.size) {
    if (reader->next_piece == reader->folder.pieces.size) return CHL_END;
    CHL_TRY(enter_piece(empty_table, reader));
    if (*empty_table != NULL) return CHL_OK;
  }
  ticket_entry entry = {reader->index.places.data[reader->next_place++], reader->file_ids.data[0]};
  entry.place.file = reader->file_ids.data[entry.place.file];
  size_t position = reader->entries.size;
  if (reader->free_entries.size > 0) {
    position = reader->free_entries.data[--reader->free_entries.size];
  } else {
    CHL_TRY(chl_vec_resize(&reader->entries, position + 1));
  }
  reader->entries.data[position] = entry;
  chl_format_int(reader->ticket, (int64_t)position);
  *ticket = reader->ticket;
  return CHL_OK;
}

static size_t position_of(const char *ticket) {
  size_t position = 0;
  for (; *ticket != '\0'; ticket++) position = 10 * position + (size_t)(*ticket - '0');
  return position;
}

const chl_example_place *chl_ticket_place(const chl_indexed_reader *reader, const char *ticket) {
  return &reader->entries.data[position_of(ticket)].place;
}

chl_status chl_indexed_reader_release(chl_indexed_reader *reader, const chl_example_group *group) {
  for (size_t i = 0; i < group->count; i++)
    CHL_TRY(chl_vec_push(&reader->free_entries, position_of(group->keys[i])));
  return CHL_OK;
}

static chl_status open_file(int *fd, chl_indexed_reader *reader, int32_t file) {
  open_file_slot *slot = &reader->open_files[file % MAX_OPEN_FILES];
  if (!slot->is_open || slot->file != file) {
    if (slot->is_open) close(slot->fd);
    slot->file = file;
    slot->fd = open(chl_intern_key(&reader->paths, file, NULL), O_RDONLY | O_CLOEXEC);
    slot->is_open = slot->fd >= 0;
  }
  *fd = slot->fd;
  return slot->is_open ? CHL_OK : chl_fail(CHL_IO, "%s", strerror(errno));
}

// Reads exactly these bytes, where a buffered input would read ahead into other ranks' examples.
static chl_status read_range(chl_input *in, chl_indexed_reader *reader, int32_t file,
                             uint64_t offset, size_t size) {
  int fd;
  CHL_TRY(open_file(&fd, reader, file));
  CHL_TRY(chl_vec_resize(&reader->bytes, size));
  for (size_t done = 0; done < size;) {
    const ssize_t count = pread(fd, reader->bytes.data + done, size - done, (off_t)(offset + done));
    if (count == 0) return chl_fail(CHL_FORMAT, "the file has become shorter");
    if (count < 0 && errno != EINTR) return chl_fail(CHL_IO, "%s", strerror(errno));
    if (count > 0) done += (size_t)count;
  }
  chl_input_open_memory(in, reader->bytes.data, size);
  return CHL_OK;
}

static chl_status load_key(chl_chars *key, chl_indexed_reader *reader, const ticket_entry *entry) {
  chl_input in;
  CHL_TRY(read_range(&in, reader, entry->table, entry->place.key_offset, entry->place.key_size));
  // Blank lines, each perhaps with a byte-order mark, may come first.
  for (uint64_t before = UINT64_MAX; before != chl_input_offset(&in);) {
    before = chl_input_offset(&in);
    chl_skip_space(&in);
    CHL_TRY(chl_skip_byte_order_mark(&in));
  }
  const chl_word word = chl_peek_word(&in);
  CHL_TRY(chl_check_key(word.text, word.length));
  return chl_word_copy(key, word);
}

static chl_status load_example(chl_example *example, chl_indexed_reader *reader,
                               const chl_example_place *place) {
  chl_input in;
  uint64_t structure;
  CHL_TRY(read_range(&in, reader, place->file, place->offset, place->size));
  CHL_TRY(chl_read_object(example, &chl_example_codec, &in));
  // Unpacking relies on a group's having one structure.
  CHL_TRY(chl_hash_structure(&structure, &reader->structure, example));
  return structure == place->structure
             ? CHL_OK
             : chl_fail(CHL_FORMAT, "the example has changed since it was indexed");
}

static chl_status load(loaded_example *out, chl_indexed_reader *reader, const ticket_entry *entry) {
  const char *table = chl_intern_key(&reader->paths, entry->table, NULL);
  const char *archive = chl_intern_key(&reader->paths, entry->place.file, NULL);
  CHL_TRY(chl_context(load_key(&out->key, reader, entry), "%s, offset %" PRIu64, table,
                      entry->place.key_offset));
  return chl_context(load_example(&out->example, reader, &entry->place),
                     "%s, key %.200s, offset %" PRIu64, archive, out->key.data,
                     entry->place.offset);
}

chl_status chl_indexed_reader_load(chl_example_group *group, chl_indexed_reader *reader) {
  CHL_TRY(chl_check_interrupt());
  if (reader->loaded.size < group->count)
    CHL_TRY(chl_vec_resize_zeroed(&reader->loaded, group->count));
  CHL_TRY(chl_vec_resize(&reader->lent_examples, group->count));
  CHL_TRY(chl_vec_resize(&reader->lent_keys, group->count));
  for (size_t i = 0; i < group->count; i++) {
    loaded_example *loaded = &reader->loaded.data[i];
    CHL_TRY(load(loaded, reader, &reader->entries.data[position_of(group->keys[i])]));
    reader->lent_examples.data[i] = &loaded->example;
    reader->lent_keys.data[i] = loaded->key.data;
  }
  group->examples = reader->lent_examples.data;
  group->keys = reader->lent_keys.data;
  return CHL_OK;
}
