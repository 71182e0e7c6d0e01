#include "support/check.h"

#include <math.h>
#include <string.h>

void check_status(chl_status got, chl_status wanted, const char *text, const char *file, int line) {
  if (got == wanted && (text == NULL || strstr(chl_error_message(), text) != NULL)) return;
  print_error("status %d (%s), wanted %d (%s)\n", got, chl_failed(got) ? chl_error_message() : "",
              wanted, text != NULL ? text : "");
  _fail(file, line);
}

void check_near(double a, double b, double tolerance, const char *file, int line) {
  if (a == b || fabs(a - b) <= tolerance) return;
  print_error("%.10g and %.10g differ by more than %g\n", a, b, tolerance);
  _fail(file, line);
}
