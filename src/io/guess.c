#include "io/guess.h"

#include "base/macros.h"
#include "io/text.h"

static const struct {
  const char *start, *kind;
} signatures[] = {
    {"\xd6\xfd\xb2\x7e", "an FST or a lattice"},
    {"<TransitionModel>", "a model"},
    {"<Topology>", "a topology"},
    {"<Nnet3>", "a network with no transition model"},
    {"ContextDependency", "a tree"},
    {"<Nnet3ChainEg>", "a chain example"},
    {"<Nnet3DiscriminativeEg>", "a discriminative example"},
    {"<Nnet3Eg>", "a plain nnet3 example"},
    {"<Supervision>", "chain supervision"},
    {"FM ", "a matrix"},
    {"DM ", "a matrix"},
    {"CM", "a compressed matrix"},
    {"FV ", "a vector"},
    {"DV ", "a vector"},
    {"\4", "integers, such as an alignment or posteriors"},
};

void chl_head_take(chl_head *head, chl_input *in) {
  const size_t buffered = chl_input_fill(in, 1);
  head->size = CHL_MIN(buffered, sizeof head->bytes);
  head->offset = chl_input_offset(in);
  if (head->size > 0) memcpy(head->bytes, in->next, head->size);
}

static const char *guess_object(const uint8_t *bytes, size_t size) {
  const size_t header = size >= 2 && memcmp(bytes, "\0B", 2) == 0 ? 2 : 0;
  for (size_t i = 0; i < CHL_COUNT(signatures); i++) {
    const char *start = signatures[i].start;
    const size_t length = strlen(start);
    if (header == 0 && length < 4) continue;  // Too short to mean much in text.
    if (size >= header + length && memcmp(bytes + header, start, length) == 0) {
      return signatures[i].kind;
    }
  }
  return NULL;
}

// "path:123", or a command, up to the end of the line.
static bool is_location(const uint8_t *bytes, size_t size) {
  size_t end = 0;
  while (end < size && bytes[end] != '\n' && bytes[end] != '[') end++;
  while (end > 0 && chl_is_space(bytes[end - 1])) end--;
  if (end > 0 && bytes[end - 1] == '|') return true;
  const size_t digits_end = end;
  while (end > 0 && chl_is_digit(bytes[end - 1])) end--;
  return end > 1 && end < digits_end && bytes[end - 1] == ':';
}

const char *chl_head_guess(const chl_head *head) {
  const char *kind = guess_object(head->bytes, head->size);
  if (kind != NULL) return kind;
  size_t key = 0;
  while (key < head->size && head->bytes[key] > ' ') key++;
  if (key > 0 && key < head->size && head->bytes[key] == ' ' &&
      guess_object(head->bytes + key + 1, head->size - key - 1) != NULL) {
    return "an archive, which is named with \"ark:\" where a table is wanted";
  }
  return is_location(head->bytes, head->size) ? "an scp list, which is named with \"scp:\"" : NULL;
}

chl_status chl_head_explain(chl_status status, const chl_head *head, const chl_input *in) {
  enum { NEAR = 12 };
  if (status != CHL_FORMAT || in->next == in->end) return status;
  const uint64_t consumed = chl_input_offset(in) - head->offset;
  const bool is_object = guess_object(head->bytes, head->size) != NULL;
  const char *kind = is_object && consumed > NEAR ? NULL : chl_head_guess(head);
  if (kind != NULL) chl_set_error("%s; this looks like %s", chl_error_message(), kind);
  return status;
}
