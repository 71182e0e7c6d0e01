# The program, with an allocation that fails on request and a count of leaks.
add_executable(chainlat_scarce scarce.c)
target_link_libraries(chainlat_scarce PRIVATE chainlat_commands chainlat_internal)
foreach(symbol main malloc calloc realloc posix_memalign free)
  target_link_options(chainlat_scarce PRIVATE LINKER:--wrap=${symbol})
endforeach()
