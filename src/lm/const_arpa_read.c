#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/codec.h"
#include "io/names.h"
#include "io/token.h"
#include "lm/const_arpa.h"

// The input is memory, so the items stay where they are.
static chl_status take_array(chl_stored_array *out, chl_input *in, int64_t count,
                             size_t item_size) {
  if (count < 0 || (uint64_t)count > (size_t)(in->end - in->next) / item_size) {
    in->next = in->end;
    return chl_input_ended(in);
  }
  *out = (chl_stored_array){in->next, count};
  in->next += (size_t)count * item_size;
  return CHL_OK;
}

static chl_status read_cells(chl_stored_array *out, chl_input *in) {
  CHL_TRY(chl_expect_token(in, "<LmStates>"));
  int64_t count;
  if (chl_input_get(in) != sizeof count) return chl_fail(CHL_FORMAT, "expected a 64-bit count");
  CHL_TRY(chl_input_read(in, &count, sizeof count));
  CHL_TRY(take_array(out, in, count, sizeof(int32_t)));
  return chl_expect_token(in, "</LmStates>");
}

static chl_status read_addresses(chl_stored_array *out, chl_input *in, const char *opening,
                                 const char *closing) {
  CHL_TRY(chl_expect_token(in, opening));
  int32_t count;
  CHL_TRY(chl_read_count(&count, in));
  CHL_TRY(take_array(out, in, count, sizeof(int64_t)));
  return chl_expect_token(in, closing);
}

static chl_status read_sections(void *object, chl_input *in) {
  chl_const_arpa *lm = object;
  CHL_TRY(chl_read_header(in));
  if (in->binary && chl_input_peek(in) == sizeof(int32_t)) {
    return chl_fail(CHL_FORMAT,
                    "expected <ConstArpaLm>; a G.carpa of the old form, which has no such token, "
                    "must be made again");
  }
  CHL_TRY(chl_expect_token(in, "<ConstArpaLm>"));
  CHL_TRY(chl_expect_token(in, "<LmInfo>"));
  CHL_TRY(chl_read_count(&lm->sentence_begin, in));
  CHL_TRY(chl_read_count(&lm->sentence_end, in));
  CHL_TRY(chl_read_int32(&lm->unknown, in));
  CHL_TRY(chl_read_count(&lm->order, in));
  CHL_TRY(chl_expect_token(in, "</LmInfo>"));
  CHL_TRY(read_cells(&lm->cells, in));
  CHL_TRY(read_addresses(&lm->unigrams, in, "<LmUnigram>", "</LmUnigram>"));
  CHL_TRY(read_addresses(&lm->far_records, in, "<LmOverflow>", "</LmOverflow>"));
  return chl_expect_token(in, "</ConstArpaLm>");
}

chl_status chl_const_arpa_parse(chl_const_arpa *out, const void *bytes, size_t size) {
  static const chl_codec codec = {.name = "ConstArpaLm", .read = read_sections};
  chl_input in;
  chl_input_open_memory(&in, bytes, size);
  const chl_status status = chl_read_object(out, &codec, &in);
  return chl_context(status, "offset %zu", (size_t)chl_input_offset(&in));
}

// Leaves `mapping` NULL if the file cannot be mapped.
static void try_mapping(chl_const_arpa *lm, const char *path) {
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return;
  struct stat facts;
  if (fstat(file, &facts) == 0) {
    void *bytes = mmap(NULL, (size_t)facts.st_size, PROT_READ, MAP_SHARED, file, 0);
    if (bytes != MAP_FAILED) lm->mapping = bytes;
    lm->mapping_size = (size_t)facts.st_size;
  }
  close(file);
}

static chl_status load(chl_const_arpa *lm, chl_input *in, const char *rxfilename, uint32_t flags) {
  chl_name name;
  CHL_TRY(chl_parse_rxfilename(&name, rxfilename, flags));
  if (name.kind == CHL_NAME_FILE && !name.has_offset && chl_input_is_seekable(in)) {
    try_mapping(lm, chl_input_name(in));
  }
  if (lm->mapping == NULL) {
    CHL_TRY(chl_vec_reserve(&lm->copy, 1));
    for (size_t size; (size = chl_input_fill(in, 1)) > 0; in->next += size) {
      CHL_TRY(chl_vec_append(&lm->copy, in->next, size));
    }
    if (in->status != CHL_OK) return chl_context(chl_input_ended(in), "%s", chl_input_name(in));
  }
  const chl_status status = lm->mapping != NULL
                                ? chl_const_arpa_parse(lm, lm->mapping, lm->mapping_size)
                                : chl_const_arpa_parse(lm, lm->copy.data, lm->copy.size);
  if (status != CHL_OK) chl_set_error("%s, %s", chl_input_name(in), chl_error_message());
  return status;
}

chl_status chl_const_arpa_read(chl_const_arpa *out, const char *rxfilename, uint32_t flags) {
  chl_const_arpa_clear(out);
  chl_origin_set(&out->origin, rxfilename);
  chl_input in;
  CHL_TRY(chl_input_open(&in, rxfilename, flags));
  const chl_status status = chl_input_close(&in, load(out, &in, rxfilename, flags));
  if (status != CHL_OK) chl_const_arpa_clear(out);
  return status;
}

void chl_const_arpa_clear(chl_const_arpa *lm) {
  if (lm->mapping != NULL) munmap(lm->mapping, lm->mapping_size);
  chl_vec_clear(&lm->copy);
  *lm = (chl_const_arpa){0};
}
