// The module of the chain loss. The host code that launches these kernels is C.
#include "loss/cuda/numerator.cuh"
#include "loss/cuda/plain.cuh"
#include "loss/cuda/results.cuh"
#include "loss/cuda/team_backward.cuh"
#include "loss/cuda/team_forward.cuh"
