#include "io/gzip.h"

#include <limits.h>
#include <string.h>

#include "base/alloc.h"
#include "base/macros.h"

#ifdef CHL_HAVE_ZLIB
#include <zlib.h>

struct chl_gzip {
  z_stream stream;
  chl_gzip_supply *supply;
  void *context;
  bool between_members;
  uint8_t compressed[CHL_GZIP_CHUNK];
};

static void *allocate(void *unused, unsigned count, unsigned size) {
  (void)unused;
  return chl_alloc(count, size);
}

static void release(void *unused, void *block) {
  (void)unused;
  chl_free(block);
}

chl_status chl_gzip_new(chl_gzip **out, const uint8_t *head, size_t size, chl_gzip_supply *supply,
                        void *context) {
  enum { GZIP_WRAPPER = 16 };
  chl_gzip *gzip = chl_alloc_zeroed(1, sizeof *gzip);
  if (gzip == NULL) return CHL_NOMEM;
  memcpy(gzip->compressed, head, size);
  gzip->stream = (z_stream){
      .next_in = gzip->compressed, .avail_in = (uInt)size, .zalloc = allocate, .zfree = release};
  gzip->supply = supply;
  gzip->context = context;
  if (inflateInit2(&gzip->stream, MAX_WBITS + GZIP_WRAPPER) != Z_OK) {
    chl_free(gzip);
    return chl_fail(CHL_NOMEM, "out of memory for gzip");
  }
  *out = gzip;
  return CHL_OK;
}

void chl_gzip_free(chl_gzip *gzip) {
  if (gzip != NULL) inflateEnd(&gzip->stream);
  chl_free(gzip);
}

// Returns CHL_END after the last member.
static chl_status inflate_some(chl_gzip *gzip) {
  z_stream *stream = &gzip->stream;
  bool exhausted = false;
  if (stream->avail_in == 0) {
    size_t got = 0;
    CHL_TRY(gzip->supply(&got, gzip->context, gzip->compressed, sizeof gzip->compressed));
    stream->next_in = gzip->compressed;
    stream->avail_in = (uInt)got;
    exhausted = got == 0;
  }
  if (gzip->between_members) {
    if (exhausted) return CHL_END;
    // Tapes and block devices pad a file with zeros, which gzip ignores too.
    for (; stream->avail_in > 0 && *stream->next_in == 0; stream->avail_in--) stream->next_in++;
    if (stream->avail_in == 0) return CHL_OK;
    inflateReset(stream);
  }
  const int result = inflate(stream, Z_NO_FLUSH);
  gzip->between_members = result == Z_STREAM_END;
  switch (result) {
    case Z_OK:
    case Z_STREAM_END: return CHL_OK;
    case Z_MEM_ERROR: return chl_fail(CHL_NOMEM, "out of memory for gzip");
    case Z_BUF_ERROR: return chl_fail(CHL_FORMAT, "the gzip data ends early");
    default:
      return chl_fail(CHL_FORMAT, "the gzip data is damaged (%s)",
                      stream->msg != NULL ? stream->msg : "no reason given");
  }
}

chl_status chl_gzip_read(size_t *got, chl_gzip *gzip, uint8_t *bytes, size_t size) {
  gzip->stream.next_out = bytes;
  gzip->stream.avail_out = (uInt)CHL_MIN(size, UINT_MAX);
  chl_status status = CHL_OK;
  while (status == CHL_OK && gzip->stream.next_out == bytes) status = inflate_some(gzip);
  *got = (size_t)(gzip->stream.next_out - bytes);
  return status == CHL_END ? CHL_OK : status;
}

#else

static chl_status refuse(void) {
  return chl_fail(CHL_UNSUPPORTED, "this build has no zlib; read it as \"gunzip -c FILE |\"");
}

#pragma GCC diagnostic ignored "-Wunused-parameter"

chl_status chl_gzip_new(chl_gzip **out, const uint8_t *head, size_t size, chl_gzip_supply *supply,
                        void *context) {
  return refuse();
}

void chl_gzip_free(chl_gzip *gzip) {}

chl_status chl_gzip_read(size_t *got, chl_gzip *gzip, uint8_t *bytes, size_t size) {
  return refuse();
}

#endif
