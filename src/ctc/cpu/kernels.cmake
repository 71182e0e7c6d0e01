add_vector_kernels(recursion.c)
