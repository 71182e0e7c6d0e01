# Compiles src/loss/cpu/kernels.c again for each instruction set and number of lanes in isa.c. Only
# these files get the flags, so the library still runs on every processor of its architecture.
include(CheckSymbolExists)

function(add_cpu_kernels isa all_lanes)
  foreach(lanes ${all_lanes})
    set(source ${PROJECT_BINARY_DIR}/cpu/${isa}_${lanes}.c)
    file(CONFIGURE OUTPUT ${source} CONTENT "#include \"loss/cpu/kernels.c\"\n")
    set_source_files_properties(
      ${source} PROPERTIES COMPILE_OPTIONS "${ARGN}"
      COMPILE_DEFINITIONS "KERNELS=chl_${isa}_${lanes};LANES=${lanes};ISA_${isa}")
    target_sources(chainlat_objects PRIVATE ${source})
  endforeach()
endfunction()

check_symbol_exists(__x86_64__ "" CHAINLAT_X86_64)
check_symbol_exists(__aarch64__ "" CHAINLAT_AARCH64)

add_cpu_kernels(baseline "1;8")
if(CHAINLAT_X86_64)
  add_cpu_kernels(avx2 "1;4;8;16" -mavx2 -mfma -mf16c)
  add_cpu_kernels(avx512 16 -mavx512f -mfma -mf16c)
elseif(CHAINLAT_AARCH64)
  add_cpu_kernels(neon "1;4;8;16")
endif()
