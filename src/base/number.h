// Numbers as text, whatever the locale. A parser takes the whole of text[0, length) or fails.
#ifndef CHL_BASE_NUMBER_H
#define CHL_BASE_NUMBER_H

#include <locale.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { CHL_NUMBER_SIZE = 32 };

// Switches the calling thread to the C locale, and returns the one to restore with uselocale.
locale_t chl_use_c_locale(void);

bool chl_parse_int64(int64_t *out, const char *text, size_t length);
bool chl_parse_int32(int32_t *out, const char *text, size_t length);
// These take "inf", "infinity" and "nan" too, in any case.
bool chl_parse_float(float *out, const char *text, size_t length);
bool chl_parse_double(double *out, const char *text, size_t length);
// A count of bytes with an optional K, M, G or T (powers of 1024): "400M", "1.5GiB".
bool chl_parse_size(uint64_t *out, const char *text, size_t length);

// These write a terminated string and return its length.
size_t chl_format_int(char out[CHL_NUMBER_SIZE], int64_t value);
// As "%.*g" does, and so as a C++ stream with that precision (at most 17).
size_t chl_format_real(char out[CHL_NUMBER_SIZE], double value, int digits);
// "1.5 GiB". Returns `out`, for use in a message.
const char *chl_format_size(char out[CHL_NUMBER_SIZE], uint64_t bytes);

#endif
