// Kaldi's tokens and basic types, in the binary or text mode of the stream.
#ifndef CHL_IO_TOKEN_H
#define CHL_IO_TOKEN_H

#include "io/input.h"
#include "io/output.h"

// Significant digits of a real in Kaldi's text objects.
enum { CHL_TEXT_DIGITS = 7 };

// Sets in->binary by whether "\0B" comes next, and consumes that.
CHL_MUST_USE chl_status chl_read_header(chl_input *in);
// Writes "\0B" in binary mode.
void chl_write_header(chl_output *out);

// Reads a token, followed by a zero that `token->size` does not count.
CHL_MUST_USE chl_status chl_read_token(chl_chars *token, chl_input *in);
CHL_MUST_USE chl_status chl_expect_token(chl_input *in, const char *token);
// Consumes `token` if it comes next.
bool chl_accept_token(chl_input *in, const char *token);
void chl_write_token(chl_output *out, const char *token);

CHL_MUST_USE chl_status chl_read_bool(bool *out, chl_input *in);
CHL_MUST_USE chl_status chl_read_int32(int32_t *out, chl_input *in);
// An int32 that must not be negative.
CHL_MUST_USE chl_status chl_read_count(int32_t *out, chl_input *in);
// Takes a double too.
CHL_MUST_USE chl_status chl_read_float(float *out, chl_input *in);
void chl_write_bool(chl_output *out, bool value);
void chl_write_int32(chl_output *out, int32_t value);
void chl_write_float(chl_output *out, float value);

// A list of integers inside an object: "[ 1 2 3 ]" in text.
CHL_MUST_USE chl_status chl_read_int_list(chl_ints *out, chl_input *in);
void chl_write_int_list(chl_output *out, const int32_t *values, size_t count);

#endif
