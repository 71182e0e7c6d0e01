// The CTC aligner on the CPU, with each instruction set that this processor runs.
#include <stdlib.h>

#include "base/simd/isa.h"
#include "chainlat/align.h"
#include "support/ctc_paths.h"

int main(void) {
  int failures = 0;
  for (const chl_isa *isa = chl_isas; isa->name != NULL; isa++) {
    if (!isa->runs_here()) continue;
    setenv(CHL_ISA_VARIABLE, isa->name, 1);
    failures += run_ctc_path_tests(CHL_BACKEND_CPU);
  }
  return failures != 0;
}
