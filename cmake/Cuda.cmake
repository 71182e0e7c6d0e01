# Embeds the kernels, and finds NVTX. nvcc makes device images only: all host code is C and opens
# the driver at run time, so nothing of a toolkit is linked.
set(CHAINLAT_CUDA_ARCHITECTURES "" CACHE STRING
    "Compute capabilities, such as 80;90; by default one for each GPU family that nvcc knows")
set(CHAINLAT_NVCC_FLAGS "" CACHE STRING "More flags for nvcc, such as -lineinfo")
set(CHAINLAT_SECOND_NVCC "" CACHE FILEPATH
    "A newer nvcc, for the architectures that CHAINLAT_NVCC is too old for")
option(CHAINLAT_NVTX "Show ranges to NVTX tools if the NVTX 3 headers are found" ON)

# Machine code also runs on the later minor versions: 80 serves 86 and 89.
set(gpu_families 60 70 75 80 90 100 120)
# Each .cu file under src/ is a module, named by its path there.
file(GLOB_RECURSE kernel_modules CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src
     ${PROJECT_SOURCE_DIR}/src/*.cu)
list(TRANSFORM kernel_modules REPLACE "\\.cu$" "")
set(kernel_folder ${PROJECT_BINARY_DIR}/kernels)

# Sets <out>_version, as "12.6", and <out>_architectures, those of `wanted` that it can compile for.
function(describe_nvcc out nvcc wanted)
  execute_process(COMMAND ${nvcc} --version OUTPUT_VARIABLE banner)
  if(NOT banner MATCHES "release ([0-9]+\\.[0-9]+)")
    message(FATAL_ERROR "${nvcc} does not run. Set CHAINLAT_NVCC, or -DCHAINLAT_CUDA=OFF.")
  endif()
  set(${out}_version ${CMAKE_MATCH_1} PARENT_SCOPE)
  execute_process(COMMAND ${nvcc} --list-gpu-code OUTPUT_VARIABLE known)
  set(supported "")
  foreach(architecture ${wanted})
    if(known MATCHES "sm_${architecture}\n")
      list(APPEND supported ${architecture})
    endif()
  endforeach()
  set(${out}_architectures ${supported} PARENT_SCOPE)
endfunction()

# Compiles one image, of kind "cubin" or "ptx", and adds it to the table in images.c.
function(add_image module nvcc version kind architecture)
  string(MAKE_C_IDENTIFIER ${module} stem)
  set(kernel_source ${PROJECT_SOURCE_DIR}/src/${module}.cu)
  set(image ${kernel_folder}/cuda-${version}-${architecture}-${stem}.${kind})
  separate_arguments(flags UNIX_COMMAND "${CHAINLAT_NVCC_FLAGS}")
  if(CHAINLAT_WERROR)
    list(APPEND flags --Werror all-warnings)
  endif()
  if(CMAKE_VERSION VERSION_GREATER_EQUAL 3.20)
    cmake_policy(SET CMP0116 NEW)
    set(dependencies DEPFILE ${image}.d)
  else()
    file(GLOB_RECURSE dependencies ${PROJECT_SOURCE_DIR}/src/*.h ${PROJECT_SOURCE_DIR}/src/*.cuh)
  endif()
  add_custom_command(
    OUTPUT ${image}
    COMMAND ${nvcc} --${kind} -arch=sm_${architecture} -std=c++17 -Wno-deprecated-gpu-targets
            -I${PROJECT_SOURCE_DIR}/src -I${PROJECT_SOURCE_DIR}/include ${flags}
            -MD -MF ${image}.d -o ${image} ${kernel_source}
    DEPENDS ${kernel_source} ${dependencies}
    COMMENT "Compiling ${module}.cu to ${kind} for sm_${architecture} with CUDA ${version}"
    VERBATIM)

  string(MAKE_C_IDENTIFIER chl_${stem}_${kind}_${version}_${architecture} symbol)
  string(COMPARE EQUAL ${kind} ptx is_ptx)
  set(image_files ${image_files} ${image} PARENT_SCOPE)
  set(image_data "${image_data}EMBED(${symbol}, \"${image}\");\n" PARENT_SCOPE)
  set(row "\"${module}\", \"${version}\", ${architecture}, ${is_ptx}, ${symbol}")
  set(image_rows "${image_rows}    {${row}},\n" PARENT_SCOPE)
endfunction()

# The loader takes the first image that suits, so the newest machine code leads. The PTX comes last;
# it is the first toolkit's oldest, which the most drivers and GPUs can use.
macro(add_all_images)
  set(wanted ${CHAINLAT_CUDA_ARCHITECTURES})
  if(NOT wanted)
    set(wanted ${gpu_families})
  endif()
  list(REMOVE_DUPLICATES wanted)
  list(SORT wanted COMPARE NATURAL ORDER DESCENDING)
  describe_nvcc(first ${CHAINLAT_NVCC} "${wanted}")
  if(NOT first_architectures)
    message(FATAL_ERROR "CUDA ${first_version} can compile for none of: ${wanted}")
  endif()
  list(REMOVE_ITEM wanted ${first_architectures})
  if(CHAINLAT_SECOND_NVCC)
    describe_nvcc(second ${CHAINLAT_SECOND_NVCC} "${wanted}")
    list(REMOVE_ITEM wanted "" ${second_architectures})
  endif()
  if(wanted AND CHAINLAT_CUDA_ARCHITECTURES)
    message(FATAL_ERROR "CUDA ${first_version} cannot compile for: ${wanted}")
  endif()
  list(GET first_architectures -1 oldest)
  foreach(module ${kernel_modules})
    foreach(architecture ${second_architectures})
      add_image(${module} ${CHAINLAT_SECOND_NVCC} ${second_version} cubin ${architecture})
    endforeach()
    foreach(architecture ${first_architectures})
      add_image(${module} ${CHAINLAT_NVCC} ${first_version} cubin ${architecture})
    endforeach()
    add_image(${module} ${CHAINLAT_NVCC} ${first_version} ptx ${oldest})
  endforeach()
  message(STATUS "GPU kernels: CUDA ${first_version} for ${first_architectures}")
endmacro()

set(image_files "")
set(image_data "")
set(image_rows "")
set(toolkit_folders "")
if(CHAINLAT_CUDA)
  find_program(CHAINLAT_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATH_SUFFIXES bin
               DOC "The CUDA compiler")
endif()
if(CHAINLAT_CUDA AND CHAINLAT_NVCC)
  get_filename_component(real_nvcc ${CHAINLAT_NVCC} REALPATH)
  foreach(nvcc ${CHAINLAT_NVCC} ${real_nvcc})
    get_filename_component(root ${nvcc}/../.. ABSOLUTE)
    file(GLOB target_folders ${root}/targets/*/include)
    list(APPEND toolkit_folders ${root}/include ${target_folders})
  endforeach()
  add_all_images()
else()
  message(STATUS "GPU kernels: none, so only the CPU back end will work")
endif()

configure_file(${CMAKE_CURRENT_LIST_DIR}/images.c.in ${kernel_folder}/images.c @ONLY)
set_property(SOURCE ${kernel_folder}/images.c PROPERTY OBJECT_DEPENDS ${image_files})
target_sources(chainlat_objects PRIVATE ${kernel_folder}/images.c)

# The toolkit's own headers come first. Only range.c sees the folder.
if(CHAINLAT_NVTX)
  find_path(CHAINLAT_NVTX_DIR nvtx3/nvToolsExt.h HINTS ${toolkit_folders}
            DOC "The folder that holds nvtx3/")
endif()
if(CHAINLAT_NVTX AND CHAINLAT_NVTX_DIR)
  set(nvtx_options -DCHL_HAVE_NVTX)
  if(NOT CHAINLAT_NVTX_DIR IN_LIST CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES)
    list(APPEND nvtx_options -isystem${CHAINLAT_NVTX_DIR})
  endif()
  set_property(SOURCE src/prof/range.c PROPERTY COMPILE_OPTIONS ${nvtx_options})
  message(STATUS "NVTX 3 headers: ${CHAINLAT_NVTX_DIR}")
endif()
