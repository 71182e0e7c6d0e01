#include "frame/values.h"

#include <math.h>
#include <string.h>

#include "base/number.h"

chl_status cli_find_choice(int32_t *out, const char *option, const char *text,
                           const char *const *choices, size_t count) {
  for (*out = 0; (size_t)*out < count; ++*out) {
    if (strcmp(text, choices[*out]) == 0) return CHL_OK;
  }
  chl_set_error("--%s: expected %s", option, choices[0]);
  for (size_t i = 1; i < count; i++) {
    chl_set_error("%s%s%s", chl_error_message(), i + 1 < count ? ", " : " or ", choices[i]);
  }
  return chl_fail(CHL_INVALID, "%s, not \"%s\"", chl_error_message(), text);
}

chl_status cli_parse_ids(chl_ints *out, const char *option, const char *text, int32_t least) {
  for (const char *item = text; *item != '\0'; item += *item == ':') {
    const size_t length = strcspn(item, ":");
    int32_t id;
    if (!chl_parse_int32(&id, item, length) || id < least) {
      return chl_fail(CHL_INVALID, "--%s: expected ids such as 1:2:3, not \"%s\"", option, text);
    }
    CHL_TRY(chl_vec_push(out, id));
    item += length;
  }
  return CHL_OK;
}

chl_status cli_check_scale(const char *option, float scale, bool invertible) {
  if (!isfinite(scale)) return chl_fail(CHL_INVALID, "--%s must be finite", option);
  if (invertible && scale == 0) return chl_fail(CHL_INVALID, "--%s must not be zero", option);
  return CHL_OK;
}

chl_status cli_choose_acoustic_scale(float *scale, float inverse) {
  if (inverse == 1) return CHL_OK;
  if (*scale != 1) {
    return chl_fail(CHL_INVALID, "--acoustic-scale and --inv-acoustic-scale exclude each other");
  }
  CHL_TRY(cli_check_scale("inv-acoustic-scale", inverse, true));
  *scale = (float)(1.0 / inverse);
  return CHL_OK;
}
