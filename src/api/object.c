// Objects of any type, through their codecs.
#include "api/object.h"

#include "base/macros.h"
#include "egs/example.h"
#include "hmm/transition_model.h"
#include "io/basic.h"
#include "io/token.h"
#include "lat/lattice_io.h"

// Kaldi stores these only inside examples, so they have no codec of their own.
static chl_status read_disc_supervision(void *object, chl_input *in) {
  CHL_TRY(chl_read_header(in));
  return chl_read_disc_supervision(object, in);
}

static chl_status write_disc_supervision(chl_output *out, const void *object) {
  chl_write_header(out);
  chl_write_disc_supervision(out, object);
  return out->status;
}

static void clear_disc_supervision(void *object) { chl_disc_supervision_clear(object); }

static const chl_codec disc_supervision_codec = {
    .name = "discriminative supervision",
    .size = sizeof(chl_disc_supervision),
    .read = read_disc_supervision,
    .write = write_disc_supervision,
    .clear = clear_disc_supervision,
};

static const chl_codec *const codecs[] = {
    [CHL_TYPE_MATRIX] = &chl_matrix_codec,
    [CHL_TYPE_VECTOR] = &chl_vector_codec,
    [CHL_TYPE_INTEGERS] = &chl_int_vector_codec,
    [CHL_TYPE_GRAPH] = &chl_fst_codec,
    [CHL_TYPE_LATTICE] = &chl_any_lattice_codec,
    [CHL_TYPE_EXAMPLE] = &chl_example_codec,
    [CHL_TYPE_SUPERVISION] = &chl_supervision_codec,
    [CHL_TYPE_DISC_SUPERVISION] = &disc_supervision_codec,
    [CHL_TYPE_TRANSITION_MODEL] = &chl_transition_model_codec,
};

chl_status chl_codec_of(const chl_codec **out, int32_t type) {
  if (type < 0 || (size_t)type >= CHL_COUNT(codecs)) {
    return chl_fail(CHL_INVALID, "%d is not a type of object", type);
  }
  *out = codecs[type];
  return CHL_OK;
}

chl_status chl_writing_codec_of(const chl_codec **out, int32_t type) {
  CHL_TRY(chl_codec_of(out, type));
  if ((*out)->write != NULL) return CHL_OK;
  return chl_fail(CHL_UNSUPPORTED, "%s: this type can only be read", (*out)->name);
}

chl_status chl_check_known_flags(uint32_t flags, uint32_t known) {
  if ((flags & ~known) == 0) return CHL_OK;
  return chl_fail(CHL_UNSUPPORTED, "flags 0x%x hold one that chainlat %s lacks", flags,
                  chl_version());
}

chl_status chl_object_new(void **out, int32_t type) {
  const chl_codec *codec;
  *out = NULL;
  CHL_TRY(chl_codec_of(&codec, type));
  *out = chl_alloc_zeroed(1, codec->size);
  return *out != NULL ? CHL_OK : CHL_NOMEM;
}

void chl_object_free(void *object, int32_t type) {
  const chl_codec *codec;
  if (object == NULL || chl_codec_of(&codec, type) != CHL_OK) return;
  codec->clear(object);
  chl_free(object);
}

chl_status chl_object_read(void *out, int32_t type, const char *rxfilename, uint32_t flags) {
  const chl_codec *codec;
  CHL_TRY(chl_codec_of(&codec, type));
  CHL_TRY(chl_check_flags(flags));
  return chl_read_file(out, codec, rxfilename, flags);
}

chl_status chl_object_write(const char *wxfilename, int32_t type, const void *object, bool binary,
                            uint32_t flags) {
  const chl_codec *codec;
  CHL_TRY(chl_writing_codec_of(&codec, type));
  CHL_TRY(chl_check_flags(flags));
  return chl_write_file(wxfilename, codec, object, binary, flags);
}

chl_status chl_object_encode(void **bytes, size_t *size, int32_t type, const void *object) {
  const chl_codec *codec;
  *bytes = NULL;
  *size = 0;
  CHL_TRY(chl_writing_codec_of(&codec, type));
  chl_output out = {.binary = true};
  chl_status status = codec->write(&out, object);
  if (status == CHL_OK) status = out.status;
  if (status != CHL_OK) return chl_output_close(&out, status);
  *bytes = out.buffer.data;
  *size = out.buffer.size;
  return CHL_OK;
}

chl_status chl_object_decode(void *out, int32_t type, const void *bytes, size_t size) {
  const chl_codec *codec;
  CHL_TRY(chl_codec_of(&codec, type));
  chl_input in;
  chl_input_open_memory(&in, bytes, size);
  const chl_status status = chl_read_object(out, codec, &in);
  if (status != CHL_OK) codec->clear(out);
  return status;
}

// The makers of other files rely on this going through the reader, which checks everything.
chl_status chl_object_copy(void *out, int32_t type, const void *object) {
  void *bytes;
  size_t size;
  CHL_TRY(chl_object_encode(&bytes, &size, type, object));
  const chl_status status = chl_object_decode(out, type, bytes, size);
  chl_free(bytes);
  return status;
}

void chl_buffer_free(void *buffer) { chl_free(buffer); }
