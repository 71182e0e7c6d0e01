# Each fuzz_*.c is a libFuzzer target; the other C files here serve them all. See scripts/fuzz.
file(GLOB targets CONFIGURE_DEPENDS fuzz_*.c)
file(GLOB helpers CONFIGURE_DEPENDS *.c)
list(FILTER helpers EXCLUDE REGEX "/fuzz_[^/]*$")

foreach(source ${targets})
  get_filename_component(name ${source} NAME_WE)
  if(CHAINLAT_FUZZ)
    add_executable(${name} ${source} ${helpers})
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  else()
    # Only compiled, so that warnings and the linters see it.
    add_library(${name} OBJECT ${source} ${helpers})
  endif()
  target_link_libraries(${name} PRIVATE chainlat_internal)
endforeach()

# The option grammar is the program's, not the library's.
target_sources(fuzz_options PRIVATE ${PROJECT_SOURCE_DIR}/cli/frame/arguments.c
                                    ${PROJECT_SOURCE_DIR}/cli/frame/suggest.c)
target_include_directories(fuzz_options PRIVATE ${PROJECT_SOURCE_DIR}/cli ../unit)
