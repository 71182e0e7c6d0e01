# Each fuzz_*.c is a libFuzzer target; the other C files here serve them all. See scripts/fuzz.
file(GLOB targets CONFIGURE_DEPENDS fuzz_*.c)
file(GLOB helpers CONFIGURE_DEPENDS *.c)
list(FILTER helpers EXCLUDE REGEX "/fuzz_[^/]*$")

add_library(fuzz_support STATIC ${helpers})
target_link_libraries(fuzz_support PUBLIC chainlat_internal)
if(CHAINLAT_FUZZ)
  target_compile_options(fuzz_support PUBLIC -fsanitize=fuzzer-no-link)
  target_compile_options(chainlat_objects PRIVATE -fsanitize=fuzzer-no-link)
endif()

foreach(source ${targets})
  get_filename_component(name ${source} NAME_WE)
  if(CHAINLAT_FUZZ)
    add_executable(${name} ${source})
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  else()
    # Only compiled, so that warnings and the linters see it.
    add_library(${name} OBJECT ${source})
  endif()
  target_link_libraries(${name} PRIVATE fuzz_support)
endforeach()

# The option grammar is the program's, not the library's.
target_sources(fuzz_options PRIVATE ${PROJECT_SOURCE_DIR}/cli/frame/arguments.c
                                    ${PROJECT_SOURCE_DIR}/cli/frame/suggest.c)
target_include_directories(fuzz_options PRIVATE ${PROJECT_SOURCE_DIR}/cli ../unit)
