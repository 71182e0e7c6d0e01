#include "lat/word_boundary.h"

#include "base/macros.h"
#include "io/lines.h"

static const char *const position_names[] = {
    [CHL_PHONE_NONWORD] = "nonword",     [CHL_PHONE_BEGIN] = "begin",
    [CHL_PHONE_INTERNAL] = "internal",   [CHL_PHONE_END] = "end",
    [CHL_PHONE_SINGLETON] = "singleton",
};

static chl_status parse_position(chl_phone_position *out, const char *name) {
  for (size_t i = 0; i < CHL_COUNT(position_names); i++) {
    *out = (chl_phone_position)i;
    if (strcmp(name, position_names[i]) == 0) return CHL_OK;
  }
  return chl_fail(CHL_FORMAT, "expected nonword, begin, internal, end or singleton, found %s",
                  name);
}

static chl_status add_line(void *context, const chl_lines *lines) {
  chl_word_boundaries *boundaries = context;
  if (lines->fields.size != 2) {
    return chl_fail(CHL_FORMAT, "expected a phone's number and its position, as in \"12 begin\"");
  }
  int32_t phone, id;
  chl_phone_position position;
  CHL_TRY(chl_lines_int32(&phone, lines, 0));
  if (phone <= 0) return chl_fail(CHL_FORMAT, "phones start at 1, but this is %d", phone);
  CHL_TRY(parse_position(&position, lines->fields.data[1]));
  CHL_TRY(chl_intern_add(&id, &boundaries->phones, &phone, sizeof phone));
  if ((size_t)id == boundaries->positions.size) {
    return chl_vec_push(&boundaries->positions, position);
  }
  if (boundaries->positions.data[id] == position) return CHL_OK;
  return chl_fail(CHL_FORMAT, "phone %d was already given as %s", phone,
                  position_names[boundaries->positions.data[id]]);
}

chl_status chl_word_boundaries_read(chl_word_boundaries *out, const char *rxfilename,
                                    uint32_t flags) {
  chl_word_boundaries_clear(out);
  chl_origin_set(&out->origin, rxfilename);
  chl_status status = chl_read_lines(rxfilename, flags, add_line, out);
  if (status == CHL_OK && out->positions.size == 0) {
    status = chl_fail(CHL_FORMAT, "%s: the word-boundary file is empty", rxfilename);
  }
  if (status != CHL_OK) chl_word_boundaries_clear(out);
  return status;
}

void chl_word_boundaries_clear(chl_word_boundaries *boundaries) {
  chl_intern_clear(&boundaries->phones);
  chl_vec_clear(&boundaries->positions);
  boundaries->origin = (chl_origin){0};
}

chl_status chl_find_phone_position(chl_phone_position *out, const chl_word_boundaries *boundaries,
                                   int32_t phone) {
  const int32_t id = chl_intern_find(&boundaries->phones, &phone, sizeof phone);
  if (id < 0) {
    return chl_fail(CHL_INVALID, "phone %d is not in the word-boundary file%s", phone,
                    boundaries->origin.text);
  }
  *out = boundaries->positions.data[id];
  return CHL_OK;
}
