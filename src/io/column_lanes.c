// The formula is in compression.c. Its two lower pieces scale by powers of two, which is exact, and
// a sum of two floats rounds alike with or without a stop at double; so they are done in float.
// Only the top piece, which divides by 63, needs double.
//
// Each lane loads a word of its column and peels four rows off it, so nothing is transposed.
#include "io/column_lanes.h"

#include "base/macros.h"

enum { WORD_ROWS = sizeof(int32_t) };

typedef int32_t ints __attribute__((vector_size(CHL_COLUMN_LANES * sizeof(int32_t))));
typedef float floats __attribute__((vector_size(CHL_COLUMN_LANES * sizeof(float))));
typedef double doubles __attribute__((vector_size(CHL_COLUMN_LANES * sizeof(double))));

#define CONVERT __builtin_convertvector
// Comparisons of vectors wider than the machine's would be done lane by lane; shifts are not.
#define ABOVE(values, limit) (((limit) - (values)) >> 31)
#define SELECT(mask, yes, no) ((floats)((ints)(no) ^ ((mask) & ((ints)(yes) ^ (ints)(no)))))
#define ALWAYS_INLINE inline __attribute__((always_inline))

bool chl_suits_column_lanes(const chl_compressed *matrix) {
  return matrix->cols >= CHL_COLUMN_LANES && matrix->rows >= WORD_ROWS && matrix->range > 1e-20F;
}

static ALWAYS_INLINE int32_t load_word(const uint8_t *bytes) {
  int32_t word;
  memcpy(&word, bytes, sizeof word);
  return word;
}

static ALWAYS_INLINE void expand(float *out, size_t stride, const uint8_t *bytes, size_t rows,
                                 const chl_lane_quantiles *quantiles) {
  floats q[CHL_QUANTILES];
  memcpy(q, quantiles->of, sizeof q);
  const floats low_slope = (q[1] - q[0]) * (1.0F / 64), middle_slope = (q[2] - q[1]) * (1.0F / 128);
  const floats top_rise = q[3] - q[2], low_base = q[0], middle_base = q[1];
  const doubles top_base = CONVERT(q[2], doubles);
  for (size_t next = 0; next < rows; next += WORD_ROWS) {
    // The last word may overlap the one before.
    const size_t row = CHL_MIN(next, rows - WORD_ROWS);
    const uint8_t *at = bytes + row;
    ints words = {load_word(at),
                  load_word(at + rows),
                  load_word(at + 2 * rows),
                  load_word(at + 3 * rows),
                  load_word(at + 4 * rows),
                  load_word(at + 5 * rows),
                  load_word(at + 6 * rows),
                  load_word(at + 7 * rows)};
#pragma GCC unroll 4
    for (size_t i = 0; i < WORD_ROWS; i++, words >>= 8) {
      const ints codes = words & UINT8_MAX, is_middle = ABOVE(codes, 64);
      const floats lower =
          SELECT(is_middle, middle_base, low_base) +
          SELECT(is_middle, middle_slope, low_slope) * CONVERT(codes - (is_middle & 64), floats);
      const doubles rise = CONVERT(top_rise * CONVERT(codes - 192, floats), doubles);
      const floats top = CONVERT(top_base + rise * (1 / 63.0), floats);
      const floats values = SELECT(ABOVE(codes, 192), top, lower);
      memcpy(out + (row + i) * stride, &values, sizeof values);
    }
  }
}

#ifdef __x86_64__
__attribute__((target("avx2"))) static void expand_avx2(float *out, size_t stride,
                                                        const uint8_t *bytes, size_t rows,
                                                        const chl_lane_quantiles *quantiles) {
  expand(out, stride, bytes, rows, quantiles);
}
#endif

void chl_expand_column_lanes(float *out, size_t stride, const uint8_t *bytes, size_t rows,
                             const chl_lane_quantiles *quantiles) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) {
    expand_avx2(out, stride, bytes, rows, quantiles);
    return;
  }
#endif
  expand(out, stride, bytes, rows, quantiles);
}
