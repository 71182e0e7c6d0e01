#include "base/simd/isa.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

static bool always(void) { return true; }

#ifdef __x86_64__
// __builtin_cpu_supports also asks whether the operating system saves the registers, but not every
// compiler's knows F16C.
static bool has_avx2(void) {
  unsigned a, b, c, d;
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
         __get_cpuid(1, &a, &b, &c, &d) && (c & bit_F16C) != 0;
}

static bool has_avx512(void) { return has_avx2() && __builtin_cpu_supports("avx512f"); }
#endif

const chl_isa chl_isas[] = {
    {"baseline", always},
#if defined(__x86_64__)
    {"avx2", has_avx2},
    {"avx512", has_avx512},
#elif defined(__aarch64__)
    {"neon", always},
#endif
    {NULL, NULL},
};

static chl_status refuse(const char *wanted) {
  char usable[64] = "";
  for (const chl_isa *isa = chl_isas; isa->name != NULL; isa++) {
    const size_t used = strlen(usable);
    if (isa->runs_here()) snprintf(usable + used, sizeof usable - used, " %s", isa->name);
  }
  return chl_fail(CHL_UNSUPPORTED, "%s is '%s', but this processor runs only:%s", CHL_ISA_VARIABLE,
                  wanted, usable);
}

chl_status chl_isa_choose(const chl_isa **out) {
  const char *wanted = getenv(CHL_ISA_VARIABLE);
  const bool forced = wanted != NULL && wanted[0] != '\0';
  *out = NULL;
  for (const chl_isa *isa = chl_isas; isa->name != NULL; isa++) {
    if (isa->runs_here() && (!forced || strcmp(isa->name, wanted) == 0)) *out = isa;
  }
  return *out != NULL ? CHL_OK : refuse(wanted);
}
