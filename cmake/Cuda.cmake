# Embeds the kernels, and finds NVTX. nvcc makes device images only: all host code is C and opens
# the driver at run time, so nothing of a toolkit is linked.
set(CHAINLAT_CUDA_ARCHITECTURES "$ENV{CHAINLAT_CUDA_ARCHITECTURES}" CACHE STRING
    "Compute capabilities, such as 80;90, or all; by default those of this machine's GPUs")
set(CHAINLAT_NVCC_FLAGS "" CACHE STRING "More flags for nvcc, such as -lineinfo")
set(CHAINLAT_SECOND_NVCC "" CACHE FILEPATH
    "A newer nvcc, for the architectures that CHAINLAT_NVCC is too old for")
option(CHAINLAT_NVTX "Show ranges to NVTX tools if the NVTX 3 headers are found" ON)

include(${CMAKE_CURRENT_LIST_DIR}/CudaTargets.cmake)

# Each .cu file under src/ is a module, named by its path there.
file(GLOB_RECURSE kernel_modules CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src
     ${PROJECT_SOURCE_DIR}/src/*.cu)
list(TRANSFORM kernel_modules REPLACE "\\.cu$" "")
set(kernel_folder ${PROJECT_BINARY_DIR}/kernels)

# Sets `out` to the file of a module for a target, such as sm_90 or compute_60.
function(name_image out module version target)
  set(extension cubin)
  if(target MATCHES compute)
    set(extension ptx)
  endif()
  set(${out} ${kernel_folder}/cuda-${version}-${target}/${module}.${extension} PARENT_SCOPE)
endfunction()

# Machine code is assembled from the PTX of its architecture, which may be an image too.
function(compile_module module nvcc version architecture)
  set(source ${PROJECT_SOURCE_DIR}/src/${module}.cu)
  name_image(ptx ${module} ${version} compute_${architecture})
  name_image(cubin ${module} ${version} sm_${architecture})
  get_filename_component(ptx_folder ${ptx} DIRECTORY)
  get_filename_component(cubin_folder ${cubin} DIRECTORY)
  separate_arguments(flags UNIX_COMMAND "${CHAINLAT_NVCC_FLAGS}")
  list(APPEND flags -arch=sm_${architecture} -Wno-deprecated-gpu-targets)
  if(CHAINLAT_WERROR)
    list(APPEND flags --Werror all-warnings)
  endif()
  if(CMAKE_VERSION VERSION_GREATER_EQUAL 3.20)
    cmake_policy(SET CMP0116 NEW)
    set(dependencies DEPFILE ${ptx}.d)
  else()
    file(GLOB_RECURSE dependencies ${PROJECT_SOURCE_DIR}/src/*.h ${PROJECT_SOURCE_DIR}/src/*.cuh)
  endif()
  add_custom_command(
    OUTPUT ${ptx}
    COMMAND ${CMAKE_COMMAND} -E make_directory ${ptx_folder}
    COMMAND ${nvcc} --ptx ${flags} -std=c++17 -I${PROJECT_SOURCE_DIR}/src
            -I${PROJECT_SOURCE_DIR}/include -MD -MF ${ptx}.d -o ${ptx} ${source}
    DEPENDS ${source} ${dependencies}
    COMMENT "Compiling ${module}.cu for compute_${architecture} with CUDA ${version}"
    VERBATIM)
  add_custom_command(
    OUTPUT ${cubin}
    COMMAND ${CMAKE_COMMAND} -E make_directory ${cubin_folder}
    COMMAND ${nvcc} --cubin ${flags} -o ${cubin} ${ptx}
    DEPENDS ${ptx}
    COMMENT "Assembling ${module}.cu for sm_${architecture} with CUDA ${version}"
    VERBATIM)
endfunction()

# Adds an image to the table in images.c. `kind` is "sm" or "compute".
function(embed_image module version kind architecture)
  name_image(image ${module} ${version} ${kind}_${architecture})
  string(MAKE_C_IDENTIFIER chl_${module}_${version}_${kind}_${architecture} symbol)
  string(COMPARE EQUAL ${kind} compute is_ptx)
  set(row "\"${module}\", \"${version}\", ${architecture}, ${is_ptx}, ${symbol}")
  set(image_files ${image_files} ${image} PARENT_SCOPE)
  set(image_data "${image_data}EMBED(${symbol}, \"${image}\");\n" PARENT_SCOPE)
  set(image_rows "${image_rows}    {${row}},\n" PARENT_SCOPE)
endfunction()

# The loader takes the first image that suits, so the newest machine code leads and PTX comes last.
macro(add_all_images)
  choose_cuda_targets()
  set(compiled ${first_architectures} ${ptx_architectures})
  list(REMOVE_DUPLICATES compiled)
  foreach(module ${kernel_modules})
    foreach(architecture ${second_architectures})
      compile_module(${module} ${CHAINLAT_SECOND_NVCC} ${second_version} ${architecture})
      embed_image(${module} ${second_version} sm ${architecture})
    endforeach()
    foreach(architecture ${compiled})
      compile_module(${module} ${CHAINLAT_NVCC} ${first_version} ${architecture})
    endforeach()
    foreach(architecture ${first_architectures})
      embed_image(${module} ${first_version} sm ${architecture})
    endforeach()
    foreach(architecture ${ptx_architectures})
      embed_image(${module} ${first_version} compute ${architecture})
    endforeach()
  endforeach()
  message(STATUS "GPU kernels: CUDA ${first_version}, machine code for ${first_architectures}, "
                 "PTX for ${ptx_architectures}")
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
