// Writing a table: an archive, an archive with its list, or the files that a list names.
#include "base/log.h"
#include "io/archive.h"
#include "io/progress_hooks.h"
#include "io/script.h"
#include "io/table.h"
#include "io/token.h"
#include "prof/range.h"

struct chl_writer {
  const chl_codec *codec;
  chl_specifier options;
  uint32_t flags;
  char *files;  // The specifier's, cut after the archive's name.
  chl_output archive, list;
  chl_script targets;
};

static chl_status open_both(chl_writer *writer) {
  char *comma = strchr(writer->files, ',');
  *comma = '\0';
  chl_name name;
  CHL_TRY(chl_parse_wxfilename(&name, writer->files, writer->flags));
  if (name.kind != CHL_NAME_FILE) {
    chl_warn("a list cannot point into \"%s\", which is not a file", writer->files);
  }
  CHL_TRY(chl_output_open(&writer->archive, writer->files, writer->flags));
  return chl_output_open(&writer->list, comma + 1, writer->flags);
}

static chl_status open_table(chl_writer *writer, const char *wspecifier) {
  chl_specifier *options = &writer->options;
  CHL_TRY(chl_parse_wspecifier(options, wspecifier));
  writer->files = chl_copy_text(options->files, strlen(options->files));
  options->files = writer->files;
  if (writer->files == NULL) return CHL_NOMEM;
  if (!options->archive) return chl_script_load(&writer->targets, writer->files, writer->flags);
  CHL_TRY(options->script ? open_both(writer)
                          : chl_output_open(&writer->archive, writer->files, writer->flags));
  if (options->flush) {
    chl_output_allow_following(&writer->archive);
    chl_output_allow_following(&writer->list);
  }
  return CHL_OK;
}

chl_status chl_writer_open(chl_writer **out, const char *wspecifier, const chl_codec *codec,
                           uint32_t flags) {
  *out = NULL;
  if (wspecifier == NULL || wspecifier[0] == '\0') return CHL_OK;
  chl_writer *writer = chl_alloc_zeroed(1, sizeof *writer);
  if (writer == NULL) return CHL_NOMEM;
  writer->codec = codec;
  writer->flags = flags;
  const chl_status status = open_table(writer, wspecifier);
  if (status != CHL_OK) return chl_writer_close(writer, status);
  *out = writer;
  return CHL_OK;
}

static chl_status put_in_own_file(chl_writer *writer, const char *key, const void *object) {
  const char *target = chl_script_find(&writer->targets, key);
  if (target != NULL) {
    return chl_write_file(target, writer->codec, object, !writer->options.text, writer->flags);
  }
  if (writer->options.permissive) return CHL_OK;
  return chl_fail(CHL_IO, "%s names no file for it; to write a new list, use \"ark,scp:\"",
                  writer->files);
}

static chl_status end_record(const chl_writer *writer, chl_output *out) {
  return writer->options.flush ? chl_output_flush(out) : chl_output_commit(out);
}

static chl_status put_in_list(chl_writer *writer, const char *key, uint64_t offset) {
  chl_output *list = &writer->list;
  chl_write_token(list, key);
  chl_output_text(list, writer->files);
  chl_output_char(list, ':');
  chl_output_int(list, (int64_t)offset);
  chl_output_char(list, '\n');
  // The list keeps up with the archive, or an interrupted run would leave an old list beside it.
  return writer->archive.buffer.size == 0 ? chl_output_flush(list) : end_record(writer, list);
}

static chl_status put_in_archive(chl_writer *writer, const char *key, const void *object) {
  chl_output *out = &writer->archive;
  const uint64_t start = chl_output_offset(out);
  chl_write_token(out, key);
  const uint64_t object_offset = chl_output_offset(out);
  out->binary = !writer->options.text;
  const chl_status status = writer->codec->write(out, object);
  if (status != CHL_OK) {
    chl_output_retract(out, start);
    return chl_context(status, "cannot write %s", chl_output_name(out));
  }
  CHL_TRY(end_record(writer, out));
  return writer->options.script ? put_in_list(writer, key, object_offset) : CHL_OK;
}

chl_status chl_writer_put(chl_writer *writer, const char *key, const void *object) {
  if (writer == NULL) return CHL_OK;
  CHL_BLOCK_RANGE("write");
  if (chl_check_key(key, strlen(key)) != CHL_OK) return CHL_INVALID;
  if (chl_progress.record_written != NULL) chl_progress.record_written();
  return chl_context(
      (writer->options.archive ? put_in_archive : put_in_own_file)(writer, key, object),
      "key %.200s", key);
}

void chl_writer_abandon(chl_writer *writer) {
  if (writer == NULL) return;
  chl_output_abandon(&writer->archive);
  chl_output_abandon(&writer->list);
}

chl_status chl_writer_close(chl_writer *writer, chl_status status) {
  if (status == CHL_END) status = CHL_OK;
  if (writer == NULL) return status;
  status = chl_output_close(&writer->list, chl_output_close(&writer->archive, status));
  chl_script_clear(&writer->targets);
  chl_free(writer->files);
  chl_free(writer);
  return status;
}
