# The variants in kernel_table.c. The library's own sources give the baseline with 4 lanes.
add_vector_variants(kernels.c baseline 1 8)
add_vector_variants(kernels.c avx2 1 4 8 16)
add_vector_variants(kernels.c avx512 16)
add_vector_variants(kernels.c neon 1 4 8 16)
add_vector_kernels(band_kernels.c)
