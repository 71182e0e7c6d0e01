#include "io/codec.h"

#include <inttypes.h>
#include <stdio.h>

#include "io/fetch.h"
#include "io/guess.h"
#include "prof/range.h"

chl_status chl_read_object(void *object, const chl_codec *codec, chl_input *in) {
  chl_head head;
  chl_head_take(&head, in);
  in->binary = head.size > 0 && (head.bytes[0] == '\0' || head.bytes[0] == CHL_FST_FIRST_BYTE);
  chl_status status = codec->read(object, in);
  // Text may stop anywhere, so what ran into a failure of the source cannot be trusted.
  const bool cut_off = in->status != CHL_OK && in->next == in->end && !in->binary;
  if (status == CHL_END || cut_off) status = chl_input_ended(in);
  return chl_context(chl_head_explain(status, &head, in), "reading %s", codec->name);
}

chl_status chl_locate_failure(chl_status status, const chl_input *in, const char *key) {
  if (!chl_failed(status)) return status;
  char line[32] = "";
  const uint64_t number = chl_input_line(in);
  if (number != 0) snprintf(line, sizeof line, ", line %" PRIu64, number);
  chl_prefix_error("%s%s%.200s%s, offset %" PRIu64, chl_input_name(in), key != NULL ? ", key " : "",
                   key != NULL ? key : "", line, chl_input_offset(in));
  return status;
}

chl_status chl_read_file(void *object, const chl_codec *codec, const char *rxfilename,
                         uint32_t flags) {
  CHL_BLOCK_RANGE("read");
  chl_fetcher fetcher = {.codec = codec, .flags = flags};
  const chl_status status = chl_fetch(object, &fetcher, rxfilename);
  chl_fetcher_clear(&fetcher);
  if (status != CHL_OK) codec->clear(object);
  return status;
}

chl_status chl_write_file(const char *wxfilename, const chl_codec *codec, const void *object,
                          bool binary, uint32_t flags) {
  CHL_BLOCK_RANGE("write");
  chl_output out;
  CHL_TRY(chl_output_open(&out, wxfilename, flags));
  out.binary = binary;
  const chl_status status = codec->write(&out, object);
  return chl_output_close(&out, chl_context(status, "%s", chl_output_name(&out)));
}
