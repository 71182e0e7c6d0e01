// Runs the CUDA kernels on the host, so that their logic is tested where there is no GPU. It shows
// nothing about speed or the hardware's memory ordering.
#ifndef TESTS_EMULATOR_H
#define TESTS_EMULATOR_H

struct chl_cu_function;

// NULL if there is no such kernel.
struct chl_cu_function *emulator_find(const char *name);
int emulator_max_threads(struct chl_cu_function *function);

// Returns when the kernel has finished.
void emulator_launch(struct chl_cu_function *function, const unsigned grid[3], unsigned threads,
                     unsigned shared_bytes, int cooperative, void **arguments);

#endif
