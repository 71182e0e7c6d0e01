#include "base/number.h"

#include <locale.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/macros.h"

enum { MAX_REAL_LENGTH = 511 };

// All are exact in a double.
static const double powers_of_ten[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                       1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                       1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

static locale_t c_locale;

static void make_c_locale(void) { c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0); }

locale_t chl_use_c_locale(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, make_c_locale);
  return uselocale(c_locale);
}

bool chl_parse_int64(int64_t *out, const char *text, size_t length) {
  const bool negative = length > 0 && text[0] == '-';
  size_t i = negative || (length > 0 && text[0] == '+');
  if (i == length) return false;
  int64_t value = 0;  // Negated, so that the most negative one fits.
  for (; i < length; i++) {
    const int digit = text[i] - '0';
    if (digit < 0 || digit > 9 || __builtin_mul_overflow(value, 10, &value) ||
        __builtin_sub_overflow(value, digit, &value)) {
      return false;
    }
  }
  if (!negative && value == INT64_MIN) return false;
  *out = negative ? value : -value;
  return true;
}

bool chl_parse_int32(int32_t *out, const char *text, size_t length) {
  int64_t value;
  if (!chl_parse_int64(&value, text, length) || value < INT32_MIN || value > INT32_MAX) {
    return false;
  }
  *out = (int32_t)value;
  return true;
}

// Up to 15 digits with no exponent are a quotient of two exact doubles, so correctly rounded.
static bool parse_short_decimal(double *out, const char *text, size_t length) {
  const bool negative = length > 0 && text[0] == '-';
  if (length > 15) return false;
  size_t point = length, num_digits = 0;
  int64_t digits = 0;
  for (size_t i = negative; i < length; i++) {
    if (text[i] == '.' && point == length) {
      point = i;
    } else if (text[i] >= '0' && text[i] <= '9') {
      digits = 10 * digits + (text[i] - '0');
      num_digits++;
    } else {
      return false;
    }
  }
  const double value = (double)digits / powers_of_ten[point == length ? 0 : length - point - 1];
  *out = negative ? -value : value;
  return num_digits > 0;
}

static bool parse_with_libc(double *out, const char *text, size_t length, bool single) {
  char copy[MAX_REAL_LENGTH + 1], *end;
  if (length == 0 || length > MAX_REAL_LENGTH || (unsigned char)text[0] <= ' ') return false;
  memcpy(copy, text, length);
  copy[length] = '\0';
  const locale_t previous = chl_use_c_locale();
  *out = single ? strtof(copy, &end) : strtod(copy, &end);
  uselocale(previous);
  return end == copy + length;
}

bool chl_parse_double(double *out, const char *text, size_t length) {
  double value;
  if (!parse_short_decimal(&value, text, length) && !parse_with_libc(&value, text, length, false)) {
    return false;
  }
  *out = value;
  return true;
}

// Only for such a double can rounding twice differ from rounding once.
static bool is_midway_between_floats(double value) {
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  return (bits & 0x1fffffff) == 0x10000000;
}

bool chl_parse_float(float *out, const char *text, size_t length) {
  double value;
  if ((!parse_short_decimal(&value, text, length) || is_midway_between_floats(value)) &&
      !parse_with_libc(&value, text, length, true)) {
    return false;
  }
  *out = (float)value;
  return true;
}

bool chl_parse_size(uint64_t *out, const char *text, size_t length) {
  static const char units[] = "kmgt";
  if (length >= 2 && strncasecmp(text + length - 2, "ib", 2) == 0) {
    length -= 2;
  } else if (length >= 1 && (text[length - 1] | 0x20) == 'b') {
    length--;
  }
  const char *unit = length > 0 ? strchr(units, text[length - 1] | 0x20) : NULL;
  double value;
  if (!chl_parse_double(&value, text, length - (unit != NULL))) return false;
  if (unit != NULL) value = ldexp(value, 10 * (int)(unit - units + 1));
  if (!(value >= 0 && value < 0x1p63)) return false;
  *out = (uint64_t)value;
  return true;
}

// Writes magnitude / 10^decimals, with at least one digit before any point.
static size_t format_fixed(char *out, bool negative, uint64_t magnitude, int decimals) {
  char reversed[CHL_NUMBER_SIZE];
  size_t count = 0, length = 0;
  for (int place = 0; magnitude > 0 || place <= decimals; place++, magnitude /= 10) {
    if (place == decimals && place > 0) reversed[count++] = '.';
    reversed[count++] = (char)('0' + magnitude % 10);
  }
  if (negative) out[length++] = '-';
  while (count > 0) out[length++] = reversed[--count];
  out[length] = '\0';
  return length;
}

size_t chl_format_int(char out[CHL_NUMBER_SIZE], int64_t value) {
  return format_fixed(out, value < 0, value < 0 ? -(uint64_t)value : (uint64_t)value, 0);
}

// The usual case of "%g", without an exponent. Returns 0 if libc must decide: the product below is
// within 2^-22 of exact, so only a result that near to a tie is in doubt.
static size_t format_plain_real(char *out, double value, int digits) {
  const double magnitude = fabs(value);
  if (magnitude == 0) return format_fixed(out, signbit(value), 0, 0);
  if (digits < 1 || digits > 9 || !(magnitude >= 1e-4 && magnitude < powers_of_ten[digits] - 1)) {
    return 0;
  }
  int decimals = 0;
  while (magnitude * powers_of_ten[decimals] < powers_of_ten[digits - 1]) decimals++;
  const double scaled = magnitude * powers_of_ten[decimals];
  uint64_t rounded = (uint64_t)scaled;
  const double fraction = scaled - (double)rounded;
  if (fabs(fraction - 0.5) < 1e-5) return 0;
  rounded += fraction > 0.5;
  for (; decimals > 0 && rounded % 10 == 0; decimals--) rounded /= 10;
  return format_fixed(out, value < 0, rounded, decimals);
}

size_t chl_format_real(char out[CHL_NUMBER_SIZE], double value, int digits) {
  size_t length = format_plain_real(out, value, digits);
  if (length > 0) return length;
  const locale_t previous = chl_use_c_locale();
  length = (size_t)snprintf(out, CHL_NUMBER_SIZE, "%.*g", CHL_MIN(digits, 17), value);
  uselocale(previous);
  return length;
}

const char *chl_format_size(char out[CHL_NUMBER_SIZE], uint64_t bytes) {
  static const char *const units[] = {" bytes", " KiB", " MiB", " GiB", " TiB"};
  double value = (double)bytes;
  size_t unit = 0;
  for (; value >= 1024 && unit + 1 < CHL_COUNT(units); unit++) value /= 1024;
  const size_t length = chl_format_real(out, value, value < 999 ? 3 : 4);
  snprintf(out + length, CHL_NUMBER_SIZE - length, "%s", units[unit]);
  return out;
}
