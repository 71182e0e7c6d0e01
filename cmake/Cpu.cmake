# Vector kernels: C files over src/base/simd/vector.h that are compiled again for each instruction
# set. Only the variants get the flags, so the library runs on every processor of its architecture.
# A folder lists such files in a kernels.cmake of its own, which calls the functions below.
include(CheckSymbolExists)
check_symbol_exists(__x86_64__ "" CHAINLAT_X86_64)
check_symbol_exists(__aarch64__ "" CHAINLAT_AARCH64)

set(isas baseline)
if(CHAINLAT_X86_64)
  list(APPEND isas avx2 avx512)
elseif(CHAINLAT_AARCH64)
  list(APPEND isas neon)
endif()
set(avx2_flags -mavx2 -mfma -mf16c)
set(avx512_flags -mavx512f -mfma -mf16c)
if(CHAINLAT_FUZZ)
  # Tracing the comparisons of these loops is slow, and leads a fuzzer nowhere.
  foreach(isa ${isas})
    list(APPEND ${isa}_flags -fno-sanitize=fuzzer-no-link)
  endforeach()
endif()

# A variant of `file` for each number of lanes that follows `isa`, if the target has that set.
function(add_vector_variants file isa)
  if(NOT isa IN_LIST isas)
    return()
  endif()
  file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR}/src ${CMAKE_CURRENT_LIST_DIR}/${file})
  string(MAKE_C_IDENTIFIER ${path} stem)
  foreach(lanes ${ARGN})
    set(source ${PROJECT_BINARY_DIR}/cpu/${stem}_${isa}_${lanes}.c)
    file(CONFIGURE OUTPUT ${source} CONTENT "#include \"${path}\"\n")
    set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS "${${isa}_flags}"
                                COMPILE_DEFINITIONS "ISA=${isa};ISA_${isa};LANES=${lanes}")
    target_sources(chainlat_objects PRIVATE ${source})
  endforeach()
endfunction()

# One variant for each instruction set, with a whole vector of lanes, as CHL_ISA_TABLE expects.
function(add_vector_kernels file)
  add_vector_variants(${file} avx2 8)
  add_vector_variants(${file} avx512 16)
  add_vector_variants(${file} neon 4)
endfunction()

file(GLOB_RECURSE kernel_lists CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/kernels.cmake)
foreach(kernel_list ${kernel_lists})
  include(${kernel_list})
endforeach()
