#include "io/symbols.h"

#include "io/lines.h"

int32_t chl_symbols_id_at(const chl_symbols *symbols, int32_t entry) {
  int32_t id;
  memcpy(&id, chl_intern_key(&symbols->ids, entry, NULL), sizeof id);
  return id;
}

const char *chl_symbols_name(const chl_symbols *symbols, int32_t id) {
  const int32_t entry = chl_intern_find(&symbols->ids, &id, sizeof id);
  return entry < 0 ? NULL : chl_intern_key(&symbols->names, entry, NULL);
}

chl_status chl_symbols_require(const char **name, const chl_symbols *symbols, int32_t id) {
  *name = chl_symbols_name(symbols, id);
  if (*name != NULL) return CHL_OK;
  return chl_fail(CHL_INVALID, "word %d is not in the symbol table%s", id, symbols->origin.text);
}

int32_t chl_symbols_id(const chl_symbols *symbols, const char *name) {
  const int32_t entry = chl_intern_find(&symbols->names, name, strlen(name));
  return entry < 0 ? -1 : chl_symbols_id_at(symbols, entry);
}

chl_status chl_symbols_add(chl_symbols *symbols, const char *name, int32_t id) {
  if (id < 0) return chl_fail(CHL_FORMAT, "\"%s\" has the negative id %d", name, id);
  const int32_t known_id = chl_symbols_id(symbols, name);
  if (known_id == id) return CHL_OK;
  if (known_id >= 0) return chl_fail(CHL_FORMAT, "\"%s\" has ids %d and %d", name, known_id, id);
  const char *known_name = chl_symbols_name(symbols, id);
  if (known_name != NULL) {
    return chl_fail(CHL_FORMAT, "id %d is both \"%s\" and \"%s\"", id, known_name, name);
  }
  int32_t entry;
  CHL_TRY(chl_intern_add(&entry, &symbols->names, name, strlen(name)));
  return chl_intern_add(&entry, &symbols->ids, &id, sizeof id);
}

static chl_status add_line(void *symbols, const chl_lines *lines) {
  if (lines->fields.size != 2) {
    return chl_fail(CHL_FORMAT, "expected a symbol and its id, found %zu field%s",
                    lines->fields.size, lines->fields.size == 1 ? "" : "s");
  }
  int32_t id;
  CHL_TRY(chl_lines_int32(&id, lines, 1));
  return chl_symbols_add(symbols, lines->fields.data[0], id);
}

chl_status chl_symbols_read(chl_symbols *out, const char *rxfilename, uint32_t flags) {
  chl_symbols_clear(out);
  chl_origin_set(&out->origin, rxfilename);
  chl_status status = chl_read_lines(rxfilename, flags, add_line, out);
  if (status == CHL_OK && chl_symbols_count(out) == 0) {
    status = chl_fail(CHL_FORMAT, "%s: there are no symbols", rxfilename);
  }
  if (status != CHL_OK) chl_symbols_clear(out);
  return status;
}

void chl_symbols_clear(chl_symbols *symbols) {
  chl_intern_clear(&symbols->names);
  chl_intern_clear(&symbols->ids);
  symbols->origin = (chl_origin){0};
}
