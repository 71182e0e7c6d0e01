// The CTC aligner on GPU 0, or in the emulator.
#include <stdio.h>

#include "chainlat/align.h"
#include "support/ctc_paths.h"

enum { SKIPPED = 77 };

int main(void) {
  chl_ctc_aligner *aligner;  // It keeps the context alive between tests.
  if (chl_ctc_aligner_new(&aligner, CHL_BACKEND_CUDA, 0) != CHL_OK) {
    printf("Skipped: %s\n", chl_error_message());
    return SKIPPED;
  }
  const int failures = run_ctc_path_tests(CHL_BACKEND_CUDA);
  chl_ctc_aligner_free(aligner);
  return failures != 0;
}
