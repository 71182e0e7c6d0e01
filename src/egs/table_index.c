#include "egs/table_index.h"

#include <errno.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/macros.h"
#include "egs/structure.h"
#include "io/archive.h"
#include "io/names.h"
#include "io/script.h"
#include "io/token.h"

enum { VERSION = 1 };

bool chl_stamp_file(chl_file_stamp *out, const char *path) {
  struct stat file;
  if (stat(path, &file) != 0) return false;
  *out = (chl_file_stamp){file.st_size,
                          file.st_mtim.tv_sec * INT64_C(1000000000) + file.st_mtim.tv_nsec};
  return true;
}

bool chl_table_index_is_current(const chl_table_index *index) {
  for (size_t i = 0; i < index->stamps.size; i++) {
    chl_file_stamp now;
    if (!chl_stamp_file(&now, chl_intern_key(&index->paths, (int32_t)i, NULL))) return false;
    if (memcmp(&now, &index->stamps.data[i], sizeof now) != 0) return false;
  }
  return true;
}

void chl_table_index_clear(chl_table_index *index) {
  chl_intern_clear(&index->paths);
  chl_vec_clear(&index->stamps);
  chl_vec_clear(&index->places);
}

chl_status chl_hash_structure(uint64_t *out, chl_output *scratch, const chl_example *example) {
  CHL_TRY(chl_describe_structure(scratch, example));
  *out = chl_hash(scratch->buffer.data, scratch->buffer.size);
  return CHL_OK;
}

typedef struct {
  chl_table_index *index;
  const chl_table_piece *piece;
  chl_archive table;  // Of a list, only the input is used.
  chl_bytes text;     // The piece of a list.
  chl_lines lines;
  chl_fetcher fetcher;
  chl_example example;
  chl_output structure;
} indexer;

static chl_status refuse(const char *name) {
  return chl_fail(CHL_UNSUPPORTED,
                  "%s cannot be indexed: examples must lie in plain archives, with no pipe or gzip",
                  name);
}

static chl_status add_file(int32_t *file, chl_table_index *index, const char *path) {
  CHL_TRY(chl_intern_add(file, &index->paths, path, strlen(path)));
  if ((size_t)*file < index->stamps.size) return CHL_OK;
  chl_file_stamp stamp;
  if (!chl_stamp_file(&stamp, path))
    return chl_fail(CHL_IO, "cannot read %s: %s", path, strerror(errno));
  return chl_vec_push(&index->stamps, stamp);
}

// Adds the example that was just read from `in`.
static chl_status add_place(indexer *self, uint64_t key_offset, uint64_t key_end, chl_input *in,
                            uint64_t offset) {
  const uint64_t size = chl_input_offset(in) - offset;
  const int64_t example_size = chl_example_size(&self->example);
  if (CHL_MAX(size, key_end - key_offset) > INT32_MAX || example_size > INT32_MAX) {
    return chl_fail(CHL_LIMIT, "%s has an example of over 2 GiB", chl_input_name(in));
  }
  chl_example_place place = {.key_offset = key_offset,
                             .offset = offset,
                             .key_size = (uint32_t)(key_end - key_offset),
                             .size = (uint32_t)size,
                             .example_size = (int32_t)example_size};
  CHL_TRY(add_file(&place.file, self->index, chl_input_name(in)));
  CHL_TRY(chl_hash_structure(&place.structure, &self->structure, &self->example));
  return chl_vec_push(&self->index->places, place);
}

static chl_status index_archive(indexer *self) {
  chl_archive *archive = &self->table;
  for (;;) {
    const uint64_t begin = chl_input_offset(&archive->in);
    CHL_TRY(chl_archive_next(&self->example, archive, &chl_example_codec));
    CHL_TRY(add_place(self, begin, archive->object_offset, &archive->in, archive->object_offset));
  }
}

// Where a piece of the list begins: at the first line that starts in its share of the bytes.
static chl_status find_piece(uint64_t *offset, indexer *self, int32_t piece) {
  const uint64_t size = (uint64_t)self->index->stamps.data[0].size;
  *offset = size * (uint64_t)piece / (uint64_t)self->piece->num_pieces;
  if (*offset == 0 || *offset == size) return CHL_OK;
  CHL_TRY(chl_input_seek(&self->table.in, *offset - 1));
  CHL_TRY(chl_input_read_line(&self->lines.line, &self->table.in));
  *offset = chl_input_offset(&self->table.in);
  return CHL_OK;
}

static chl_status index_line(indexer *self, uint64_t text_offset) {
  chl_lines *lines = &self->lines;
  const uint64_t begin = text_offset + chl_input_offset(&lines->in);
  const char *location = NULL;
  CHL_TRY(chl_script_next(&location, lines));
  chl_name name;
  CHL_TRY(chl_parse_rxfilename(&name, location, CHL_ALLOW_COMMANDS));
  if (name.kind != CHL_NAME_FILE || !name.has_offset) return refuse(location);
  const chl_status status = chl_script_fetch(&self->example, &self->fetcher, lines->fields.data[0],
                                             location, self->piece->permissive);
  if (status != CHL_OK) return status == CHL_END ? CHL_OK : status;
  if (!chl_input_is_seekable(&self->fetcher.in)) return refuse(location);
  return add_place(self, begin, text_offset + chl_input_offset(&lines->in), &self->fetcher.in,
                   name.offset);
}

static chl_status index_script(indexer *self) {
  uint64_t begin, end;
  CHL_TRY(find_piece(&begin, self, self->piece->piece));
  CHL_TRY(find_piece(&end, self, self->piece->piece + 1));
  CHL_TRY(chl_input_seek(&self->table.in, begin));
  CHL_TRY(chl_input_read_vec(&self->text, &self->table.in, end - begin));
  chl_input_open_memory(&self->lines.in, self->text.data, self->text.size);
  for (;;) CHL_TRY(index_line(self, begin));
}

static chl_status index_piece(indexer *self) {
  const chl_table_piece *piece = self->piece;
  int32_t table;
  CHL_TRY(add_file(&table, self->index, piece->path));
  CHL_TRY(chl_archive_open(&self->table, piece->path, piece->permissive && !piece->is_script, 0));
  if (!chl_input_is_seekable(&self->table.in)) return refuse(piece->path);
  return piece->is_script ? chl_context(index_script(self), "%s", piece->path)
                          : index_archive(self);
}

chl_status chl_table_index_build(chl_table_index *out, const chl_table_piece *piece) {
  chl_table_index_clear(out);
  indexer self = {.index = out, .piece = piece, .fetcher.codec = &chl_example_codec};
  const chl_status status = index_piece(&self);
  chl_vec_clear(&self.text);
  chl_fetcher_clear(&self.fetcher);
  chl_example_clear(&self.example);
  chl_vec_clear(&self.structure.buffer);
  return chl_archive_close(&self.table, chl_lines_close(&self.lines, status));
}

static chl_status read_file_entry(chl_table_index *index, chl_input *in) {
  int32_t length, id;
  CHL_TRY(chl_read_count(&length, in));
  if (length >= PATH_MAX) return chl_fail(CHL_FORMAT, "a path has %d bytes", length);
  CHL_TRY(chl_input_require(in, (size_t)length));
  CHL_TRY(chl_intern_add(&id, &index->paths, in->next, (size_t)length));
  in->next += length;
  if ((size_t)id < index->stamps.size) return chl_fail(CHL_FORMAT, "a file is listed twice");
  chl_file_stamp stamp;
  CHL_TRY(chl_input_read(in, &stamp, sizeof stamp));
  if (stamp.size < 0) return chl_fail(CHL_FORMAT, "a file's size is negative");
  return chl_vec_push(&index->stamps, stamp);
}

static bool lies_in_file(const chl_table_index *index, int32_t file, uint64_t offset,
                         uint32_t size) {
  if (file < 0 || (size_t)file >= index->stamps.size) return false;
  const uint64_t file_size = (uint64_t)index->stamps.data[file].size;
  return offset <= file_size && size <= file_size - offset;
}

static chl_status read_places(chl_table_index *index, chl_input *in) {
  uint64_t count;
  CHL_TRY(chl_expect_token(in, "<Examples>"));
  CHL_TRY(chl_input_read(in, &count, sizeof count));
  CHL_TRY(chl_input_read_vec(&index->places, in, count));
  for (size_t i = 0; i < count; i++) {
    const chl_example_place *place = &index->places.data[i];
    if (!lies_in_file(index, 0, place->key_offset, place->key_size) ||
        !lies_in_file(index, place->file, place->offset, place->size)) {
      return chl_fail(CHL_FORMAT, "example %zu lies outside its file", i);
    }
  }
  return CHL_OK;
}

static chl_status read_index(void *object, chl_input *in) {
  chl_table_index *index = object;
  chl_table_index_clear(index);
  int32_t version, num_files;
  CHL_TRY(chl_read_header(in));
  if (!in->binary) return chl_fail(CHL_FORMAT, "an index is binary");
  CHL_TRY(chl_expect_token(in, "<EgsIndex>"));
  CHL_TRY(chl_read_int32(&version, in));
  if (version != VERSION)
    return chl_fail(CHL_FORMAT, "the version is %d, not %d", version, VERSION);
  CHL_TRY(chl_expect_token(in, "<Files>"));
  CHL_TRY(chl_read_count(&num_files, in));
  if (num_files == 0) return chl_fail(CHL_FORMAT, "there is no table");
  for (int32_t i = 0; i < num_files; i++) CHL_TRY(read_file_entry(index, in));
  CHL_TRY(read_places(index, in));
  return chl_expect_token(in, "</EgsIndex>");
}

static chl_status write_index(chl_output *out, const void *object) {
  const chl_table_index *index = object;
  out->binary = true;
  chl_write_header(out);
  chl_write_token(out, "<EgsIndex>");
  chl_write_int32(out, VERSION);
  chl_write_token(out, "<Files>");
  chl_write_int32(out, (int32_t)index->stamps.size);
  for (size_t i = 0; i < index->stamps.size; i++) {
    size_t length;
    const char *path = chl_intern_key(&index->paths, (int32_t)i, &length);
    chl_write_int32(out, (int32_t)length);
    chl_output_write(out, path, length);
    chl_output_write(out, &index->stamps.data[i], sizeof(chl_file_stamp));
  }
  const uint64_t count = index->places.size;
  chl_write_token(out, "<Examples>");
  chl_output_write(out, &count, sizeof count);
  chl_output_write(out, index->places.data, count * sizeof(chl_example_place));
  chl_write_token(out, "</EgsIndex>");
  return out->status;
}

static void clear_index(void *object) { chl_table_index_clear(object); }

const chl_codec chl_table_index_codec = {
    "index of examples", sizeof(chl_table_index), read_index, write_index, clear_index, NULL};
