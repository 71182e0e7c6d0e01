// The chain loss's kernels, but for the team strategy's. The host code that launches them is C.
#include "loss/cuda/numerator.cuh"
#include "loss/cuda/results.cuh"
#include "loss/cuda/trellis/block.cuh"
#include "loss/cuda/trellis/dense.cuh"
#include "loss/cuda/trellis/plain.cuh"
