add_vector_kernels(step.c)
