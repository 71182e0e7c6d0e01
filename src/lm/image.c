// Loading, checking and saving compiled models.
#include "lm/image.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/macros.h"
#include "io/names.h"
#include "io/output.h"

enum { VERSION = 1, MAGIC_SIZE = 8, ALIGNMENT = 64 };

_Static_assert(sizeof(chl_lm_header) == ALIGNMENT, "the arrays follow the header");

// Where each array begins in the image.
typedef struct {
  uint64_t states, arc_words, arcs, word_begin, text, end;
} layout;

static uint64_t after(uint64_t begin, uint64_t count, size_t item_size) {
  return CHL_ROUND_UP(begin + count * item_size, ALIGNMENT);
}

static layout layout_of(const chl_lm_header *header) {
  layout at = {.states = sizeof *header};
  at.arc_words = after(at.states, (uint64_t)header->num_states + 1, sizeof(chl_lm_state));
  at.arcs = after(at.arc_words, header->num_arcs, sizeof(int32_t));
  at.word_begin = after(at.arcs, header->num_arcs, sizeof(chl_lm_arc));
  at.text = after(at.word_begin, (uint64_t)header->num_words + 1, sizeof(uint32_t));
  at.end = after(at.text, header->text_size, 1);
  return at;
}

static void point_into_image(chl_lm *lm) {
  const chl_lm_header *header = lm->image;
  const layout at = layout_of(header);
  const char *bytes = lm->image;
  lm->order = header->order;
  lm->num_words = header->num_words;
  lm->num_states = header->num_states;
  lm->num_arcs = header->num_arcs;
  lm->start = header->start;
  lm->states = (const void *)(bytes + at.states);
  lm->arc_words = (const void *)(bytes + at.arc_words);
  lm->arcs = (const void *)(bytes + at.arcs);
  lm->word_begin = (const void *)(bytes + at.word_begin);
  lm->text = bytes + at.text;
}

int32_t chl_lm_find_word(const chl_lm *lm, const char *text, size_t length) {
  for (int32_t low = 0, high = lm->num_words; low < high;) {
    const int32_t middle = low + (high - low) / 2;
    const size_t other = chl_lm_word_length(lm, middle);
    int order = memcmp(chl_lm_word(lm, middle), text, CHL_MIN(length, other));
    if (order == 0) order = (other > length) - (other < length);
    if (order == 0) return middle;
    if (order < 0) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return CHL_NO_WORD;
}

static void find_special_words(chl_lm *lm) {
  lm->sentence_begin = chl_lm_find_word(lm, "<s>", 3);
  lm->sentence_end = chl_lm_find_word(lm, "</s>", 4);
  lm->unknown = chl_lm_find_word(lm, "<unk>", 5);
  if (lm->unknown == CHL_NO_WORD) lm->unknown = chl_lm_find_word(lm, "<UNK>", 5);
}

typedef uint64_t two_longs __attribute__((vector_size(16)));
typedef int32_t four_ints __attribute__((vector_size(16)));
typedef uint32_t four_unsigned __attribute__((vector_size(16), aligned(4), may_alias));
typedef float four_floats __attribute__((vector_size(16)));

// Fletcher's two running sums, in 64-bit lanes. They keep up with memory, which a CRC would not.
typedef struct {
  const char *next;
  two_longs sum, sum_of_sums;
} checksum;

static inline void add_to_checksum(checksum *c, size_t size) {
  // The processor's own prefetching stops at the end of each page.
  __builtin_prefetch(c->next + 4096);
#pragma GCC unroll 4
  for (const char *end = c->next + size; c->next < end; c->next += sizeof c->sum) {
    two_longs item;
    memcpy(&item, c->next, sizeof item);
    c->sum += item;
    c->sum_of_sums += c->sum;
  }
}

static inline void add_lines_until(checksum *c, const void *end) {
  while (c->next < (const char *)end) add_to_checksum(c, ALIGNMENT);
}

// Gives the checksum, and whether the words, costs and states of all arcs are in range, in one pass
// over the image. The padding is in range.
static uint64_t scan_image(bool *are_arcs_sound, const chl_lm *lm) {
  checksum c = {.next = (const char *)lm->image + offsetof(chl_lm_header, version)};
  add_to_checksum(&c, ALIGNMENT - offsetof(chl_lm_header, version));
  add_lines_until(&c, lm->arc_words);
  four_ints are_words = {-1, -1, -1, -1}, are_costs = are_words, are_states = are_words;
  for (; c.next < (const char *)lm->arcs; add_to_checksum(&c, ALIGNMENT)) {
    const four_unsigned *line = (const void *)c.next;
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) are_words &= line[i] < (uint32_t)lm->num_words;
  }
  for (; c.next < (const char *)lm->word_begin; add_to_checksum(&c, ALIGNMENT)) {
    const four_unsigned *line = (const void *)c.next;
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) {
      are_costs &= (four_floats)line[i] > -INFINITY;
      are_states &= line[i] < (uint32_t)lm->num_states;
    }
  }
  add_lines_until(&c, (const char *)lm->image + lm->image_size);
  *are_arcs_sound = are_words[0] & are_words[1] & are_words[2] & are_words[3] & are_costs[0] &
                    are_states[1] & are_costs[2] & are_states[3];
  const uint64_t odd = 0x9e3779b97f4a7c15U;
  uint64_t hash = 0;
  for (int lane = 0; lane < 2; lane++) {
    hash = (hash ^ hash >> 32 ^ c.sum[lane]) * odd;
    hash = (hash ^ hash >> 32 ^ c.sum_of_sums[lane]) * odd;
  }
  return hash;
}

chl_status chl_lm_allocate(chl_lm *out, const chl_lm_header *sizes) {
  chl_lm_clear(out);
  out->image_size = layout_of(sizes).end;
  out->image = chl_alloc_zeroed(out->image_size, 1);
  if (out->image == NULL) return CHL_NOMEM;
  memcpy(out->image, sizes, sizeof *sizes);
  point_into_image(out);
  return CHL_OK;
}

void chl_lm_seal(chl_lm *lm) {
  chl_lm_header *header = lm->image;
  memcpy(header->magic, CHL_LM_MAGIC, MAGIC_SIZE);
  header->version = VERSION;
  header->order = lm->order;
  header->start = lm->start;
  bool are_arcs_sound;
  header->checksum = scan_image(&are_arcs_sound, lm);
  find_special_words(lm);
}

static chl_status damaged(const char *part) {
  return chl_fail(CHL_FORMAT, "the compiled LM is damaged (%s); make it again with compile-lm",
                  part);
}

static chl_status check_header(const chl_lm_header *header) {
  if (header->version != VERSION) {
    return chl_fail(CHL_FORMAT,
                    "the compiled LM has version %" PRIu32
                    ", and this release reads version %d; make it again with compile-lm",
                    header->version, VERSION);
  }
  const bool is_sound = header->order > 0 && header->num_words > 0 && header->start >= 0 &&
                        header->start < header->num_states && header->num_states < INT32_MAX &&
                        header->num_arcs >= (uint32_t)header->num_words;
  return is_sound ? CHL_OK : damaged("its header");
}

static bool are_words_sound(const chl_lm *lm) {
  const uint32_t text_size = ((const chl_lm_header *)lm->image)->text_size;
  for (int32_t word = 0; word < lm->num_words; word++) {
    const uint32_t begin = lm->word_begin[word], end = lm->word_begin[word + 1];
    if (end > text_size || begin >= end ||
        strnlen(lm->text + begin, end - begin) != end - begin - 1 || lm->text[begin] == '\0' ||
        (word > 0 && strcmp(chl_lm_word(lm, word - 1), lm->text + begin) >= 0)) {
      return false;
    }
  }
  return true;
}

static bool are_states_sound(const chl_lm *lm) {
  const chl_lm_state *states = lm->states;
  bool is_sound = states[0].first_arc == 0 && states[0].backoff == CHL_LM_ROOT &&
                  states[1].first_arc == (uint32_t)lm->num_words &&
                  states[lm->num_states].first_arc == lm->num_arcs;
  for (uint32_t s = 1; s < (uint32_t)lm->num_states; s++) {
    is_sound &= (states[s].first_arc <= states[s + 1].first_arc) &
                ((uint32_t)states[s].backoff < s) & (states[s].backoff_cost > -INFINITY);
  }
  return is_sound;
}

// The checksum finds accidents. The rest makes sure that no file can lead a look-up astray.
static chl_status check_image(chl_lm *lm) {
  const chl_lm_header *header = lm->image;
  const uint64_t size = layout_of(header).end;
  if (lm->image_size != size) {
    return chl_fail(CHL_FORMAT, "the compiled LM has %zu bytes, and should have %" PRIu64,
                    lm->image_size, size);
  }
  point_into_image(lm);
  bool are_arcs_sound;
  if (scan_image(&are_arcs_sound, lm) != header->checksum) return damaged("its checksum differs");
  if (!are_words_sound(lm)) return damaged("its words");
  if (!are_states_sound(lm)) return damaged("its states");
  if (!are_arcs_sound) return damaged("its n-grams");
  find_special_words(lm);
  return CHL_OK;
}

static chl_status map_image(chl_lm *lm, const char *path) {
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  struct stat facts;
  void *image = MAP_FAILED;
  if (file >= 0 && fstat(file, &facts) == 0) {
    image = mmap(NULL, (size_t)facts.st_size, PROT_READ, MAP_SHARED | MAP_POPULATE, file, 0);
  }
  if (image == MAP_FAILED) chl_set_error("cannot map it: %s", strerror(errno));
  if (file >= 0) close(file);
  if (image == MAP_FAILED) return CHL_IO;
  *lm = (chl_lm){.image = image, .image_size = (size_t)facts.st_size, .is_mapped = true};
  return CHL_OK;
}

static chl_status copy_image(chl_lm *lm, chl_input *in, uint64_t size) {
  chl_bytes bytes = {0};
  const chl_status status = chl_input_read_vec(&bytes, in, size);
  *lm = (chl_lm){.image = bytes.data, .image_size = bytes.size};
  return status;
}

static chl_status load_image(chl_lm *lm, chl_input *in, const char *path) {
  chl_lm_header header;
  CHL_TRY(chl_input_require(in, sizeof header));
  memcpy(&header, in->next, sizeof header);
  CHL_TRY(check_header(&header));
  CHL_TRY(path != NULL ? map_image(lm, path) : copy_image(lm, in, layout_of(&header).end));
  if (memcmp(lm->image, &header, sizeof header) != 0) return damaged("it changed while being read");
  return check_image(lm);
}

static bool is_compiled(chl_input *in) {
  return chl_input_fill(in, MAGIC_SIZE) >= MAGIC_SIZE &&
         memcmp(in->next, CHL_LM_MAGIC, MAGIC_SIZE) == 0;
}

// `path` is that of the input if it can be mapped, or NULL.
static chl_status read_either(chl_lm *out, chl_input *in, const char *path) {
  chl_lm_clear(out);
  const chl_status status = is_compiled(in)
                                ? chl_context(load_image(out, in, path), "%s", chl_input_name(in))
                                : chl_lm_compile(out, in);
  if (status == CHL_OK) {
    chl_origin_set(&out->origin, chl_input_name(in));
  } else {
    chl_lm_clear(out);
  }
  return status;
}

chl_status chl_lm_read_input(chl_lm *out, chl_input *in) { return read_either(out, in, NULL); }

chl_status chl_lm_read(chl_lm *out, const char *rxfilename, uint32_t flags) {
  chl_name name;
  chl_input in = {0};
  CHL_TRY(chl_parse_rxfilename(&name, rxfilename, flags));
  CHL_TRY(chl_input_open(&in, rxfilename, flags));
  const bool can_map = is_compiled(&in) && name.kind == CHL_NAME_FILE && !name.has_offset &&
                       chl_input_is_seekable(&in);
  return chl_input_close(&in, read_either(out, &in, can_map ? chl_input_name(&in) : NULL));
}

// Cutting a mapped file short would crash those who map it; without its name, it stays whole.
static void unlink_old_model(const char *path) {
  struct stat facts;
  if (lstat(path, &facts) != 0 || !S_ISREG(facts.st_mode) || access(path, W_OK) != 0) return;
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return;
  char magic[MAGIC_SIZE];
  if (read(file, magic, MAGIC_SIZE) == MAGIC_SIZE && memcmp(magic, CHL_LM_MAGIC, MAGIC_SIZE) == 0) {
    unlink(path);
  }
  close(file);
}

chl_status chl_lm_write(const chl_lm *lm, const char *wxfilename, uint32_t flags) {
  enum { STEP = 1 << 20 };
  unlink_old_model(wxfilename);
  chl_output out = {0};
  CHL_TRY(chl_output_open(&out, wxfilename, flags));
  chl_status status = CHL_OK;
  for (size_t done = 0; status == CHL_OK && done < lm->image_size; done += STEP) {
    chl_output_write(&out, (const char *)lm->image + done, CHL_MIN(lm->image_size - done, STEP));
    status = chl_output_commit(&out);
  }
  return chl_output_close(&out, status);
}

void chl_lm_clear(chl_lm *lm) {
  if (lm->is_mapped) {
    munmap(lm->image, lm->image_size);
  } else {
    chl_free(lm->image);
  }
  *lm = (chl_lm){0};
}
