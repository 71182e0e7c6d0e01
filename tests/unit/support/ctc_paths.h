// The suite that every device of chl_ctc_aligner must pass, against a plain full trellis.
#ifndef TESTS_SUPPORT_CTC_PATHS_H
#define TESTS_SUPPORT_CTC_PATHS_H

#include <stdint.h>

// Returns the number of failures.
int run_ctc_path_tests(int32_t backend);

#endif
