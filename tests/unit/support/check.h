// cmocka, with checks for statuses and reals. Tests run from the root of the checkout.
#ifndef TESTS_SUPPORT_CHECK_H
#define TESTS_SUPPORT_CHECK_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/error.h"

#define UNUSED_STATE __attribute__((unused)) void **state  // NOLINT(bugprone-macro-parentheses)

#define assert_ok(call) check_status(call, CHL_OK, NULL, __FILE__, __LINE__)
// The message must contain `text`.
#define assert_fails(call, status, text) check_status(call, status, text, __FILE__, __LINE__)
#define assert_near(a, b, tolerance) check_near(a, b, tolerance, __FILE__, __LINE__)

void check_status(chl_status got, chl_status wanted, const char *text, const char *file, int line);
void check_near(double a, double b, double tolerance, const char *file, int line);

#endif
