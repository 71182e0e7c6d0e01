// The vector type, and all that differs between instruction sets. A block's LANES lanes take PARTS
// vectors of WIDTH floats; a block of one lane uses only the first float of one vector.
#ifndef CHL_BASE_SIMD_VECTOR_H
#define CHL_BASE_SIMD_VECTOR_H

#include <stdint.h>
#include <string.h>

// cmake/Cpu.cmake defines these for all but the portable form.
#ifndef ISA
#define ISA baseline
#define ISA_baseline
#define LANES 4
#endif

// Names for what a variant exports: name_avx2, name_8.
#define WITH_ISA(name) SUFFIXED(name, ISA)
#define WITH_LANES(name) SUFFIXED(name, LANES)
#define SUFFIXED(name, suffix) PASTED(name, suffix)
#define PASTED(name, suffix) name##_##suffix

#if defined(ISA_avx512)
#include <immintrin.h>
#define WIDTH 16
#define X86(name) _mm512_##name
#elif defined(ISA_avx2) && LANES >= 8
#include <immintrin.h>
#define WIDTH 8
#define X86(name) _mm256_##name
#elif defined(__SSE2__)
#include <immintrin.h>
#define WIDTH 4
#define X86(name) _mm_##name
#elif defined(ISA_neon)
#include <arm_neon.h>
#define WIDTH 4
#else
#define WIDTH 4
#endif

enum { PARTS = (LANES + WIDTH - 1) / WIDTH };

// Arrays of vectors stay in registers only if their loops are unrolled and their users inlined.
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED_FOR(i, count) _Pragma("GCC unroll 16") for (size_t i = 0; (i) < (count); (i)++)

typedef float vec __attribute__((vector_size(4 * WIDTH)));
typedef uint32_t bits __attribute__((vector_size(4 * WIDTH)));
typedef uint16_t halves __attribute__((vector_size(2 * WIDTH)));
typedef float unaligned_vec __attribute__((vector_size(4 * WIDTH), aligned(4)));

#if LANES == 1
INLINE vec load(const float *from) { return (vec){*from}; }
INLINE void store(float *to, vec v) { *to = v[0]; }
#else
INLINE vec load(const float *from) { return *(const unaligned_vec *)from; }
INLINE void store(float *to, vec v) { *(unaligned_vec *)to = v; }
#endif

INLINE vec splat(float value) { return value - (vec){0}; }

// `mask` is the result of a comparison.
INLINE bits choose(bits mask, bits yes, bits no) { return (mask & yes) | (~mask & no); }

// a * b + c. It is spelt out, not left to the compiler, so that every width rounds alike.
INLINE vec multiply_add(vec a, vec b, vec c) {
#if defined(ISA_avx2) || defined(ISA_avx512)
  return X86(fmadd_ps)(a, b, c);
#elif defined(ISA_neon)
  return vfmaq_f32(c, a, b);
#else
  return a * b + c;
#endif
}

// These two turn NaN into the limit.
INLINE vec at_most(vec v, float limit) {
#if defined(X86)
  return X86(min_ps)(v, splat(limit));
#elif defined(ISA_neon)
  return vminnmq_f32(v, splat(limit));
#else
  return (vec)choose((bits)(v < limit), (bits)v, (bits)splat(limit));
#endif
}

INLINE vec at_least(vec v, float limit) {
#if defined(X86)
  return X86(max_ps)(v, splat(limit));
#elif defined(ISA_neon)
  return vmaxnmq_f32(v, splat(limit));
#else
  return (vec)choose((bits)(v > limit), (bits)v, (bits)splat(limit));
#endif
}

enum { CACHE_LINE = 64 };

// The address may be past the end of the array.
INLINE void prefetch(const void *array, size_t offset) {
  __builtin_prefetch((const char *)array + offset);
}

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (bits){__VA_ARGS__})
#endif

// Index lists for SHUFFLE. A quad is four neighbouring lanes, within which shuffles are cheapest.
#define QUAD(i) (i), (i) + 1, (i) + 2, (i) + 3
#define ZIP(i) (i), (i) + WIDTH, (i) + 1, (i) + 1 + WIDTH
#if WIDTH == 4
#define ZIP_WITHIN_QUADS(i) ZIP(i)
#elif WIDTH == 8
#define ZIP_WITHIN_QUADS(i) ZIP(i), ZIP((i) + 4)
#define ZIP_QUADS(i) QUAD(i), QUAD((i) + WIDTH)
#else
#define ZIP_WITHIN_QUADS(i) ZIP(i), ZIP((i) + 4), ZIP((i) + 8), ZIP((i) + 12)
#define ZIP_QUADS(i) QUAD(i), QUAD((i) + WIDTH), QUAD((i) + 4), QUAD((i) + 4 + WIDTH)
#endif

// Zipping the first half of n rows with the second, log2(n) times, transposes them. That is done to
// the floats of each 4 x 4 tile, and then to the tiles.
INLINE void transpose(vec m[WIDTH]) {
  vec zipped[WIDTH];
  UNROLLED_FOR (round, 2) {
    UNROLLED_FOR (i, WIDTH / 2) {
      const size_t row = i / 2 * 4 + i % 2;
      zipped[2 * i] = SHUFFLE(m[row], m[row + 2], ZIP_WITHIN_QUADS(0));
      zipped[2 * i + 1] = SHUFFLE(m[row], m[row + 2], ZIP_WITHIN_QUADS(2));
    }
    UNROLLED_FOR (i, WIDTH) m[i] = zipped[i];
  }
#if WIDTH > 4
  UNROLLED_FOR (round, WIDTH / 8) {
    UNROLLED_FOR (i, WIDTH / 2) {
      const size_t row = i / 4 * 8 + i % 4;
      zipped[row] = SHUFFLE(m[i], m[i + WIDTH / 2], ZIP_QUADS(0));
      zipped[row + 4] = SHUFFLE(m[i], m[i + WIDTH / 2], ZIP_QUADS(WIDTH / 2));
    }
    UNROLLED_FOR (i, WIDTH) m[i] = zipped[i];
  }
#endif
}

#endif
