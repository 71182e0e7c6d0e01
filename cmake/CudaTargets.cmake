# Chooses the GPU architectures to compile for. docs/compatibility.md gives the rules.

# Machine code also runs on the later minor versions: 80 serves 86 and 89.
set(gpu_families 60 70 75 80 90 100 120)

# Sets <out>_version, as "12.6", and <out>_known, the architectures that it can compile for.
function(describe_nvcc out nvcc)
  execute_process(COMMAND ${nvcc} --version OUTPUT_VARIABLE banner)
  if(NOT banner MATCHES "release ([0-9]+\\.[0-9]+)")
    message(FATAL_ERROR "${nvcc} does not run. Set CHAINLAT_NVCC, or -DCHAINLAT_CUDA=OFF.")
  endif()
  set(${out}_version ${CMAKE_MATCH_1} PARENT_SCOPE)
  execute_process(COMMAND ${nvcc} --list-gpu-code OUTPUT_VARIABLE listing)
  string(REGEX MATCHALL "[0-9]+" known "${listing}")
  set(${out}_known ${known} PARENT_SCOPE)
endfunction()

# Sets `out` to those of the further arguments that are in the list named `known`, newest first.
function(keep_known out known)
  set(kept "")
  foreach(architecture ${ARGN})
    if(architecture IN_LIST ${known} AND NOT architecture IN_LIST kept)
      list(APPEND kept ${architecture})
    endif()
  endforeach()
  list(SORT kept COMPARE NATURAL ORDER DESCENDING)
  set(${out} ${kept} PARENT_SCOPE)
endfunction()

# Sets `out` to the architectures of this machine's GPUs, from the oldest family on.
function(find_gpu_architectures out)
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
                  OUTPUT_VARIABLE listing RESULT_VARIABLE status ERROR_QUIET TIMEOUT 60)
  set(found "")
  if(status EQUAL 0)
    string(REGEX MATCHALL "([6-9]|[1-9][0-9])\\.[0-9]" found "${listing}")
    string(REPLACE "." "" found "${found}")
  endif()
  set(${out} ${found} PARENT_SCOPE)
endfunction()

# Sets first_version and second_version; first_architectures and second_architectures, for which
# each compiler makes machine code; and ptx_architectures, for which the first makes PTX.
function(choose_cuda_targets)
  describe_nvcc(first ${CHAINLAT_NVCC})
  set(second_known "")
  if(CHAINLAT_SECOND_NVCC)
    describe_nvcc(second ${CHAINLAT_SECOND_NVCC})
    list(REMOVE_ITEM second_known ${first_known})
  endif()
  keep_known(families first_known ${gpu_families})

  set(wanted ${CHAINLAT_CUDA_ARCHITECTURES})
  if("${wanted}" STREQUAL "all")
    set(wanted ${gpu_families})
  elseif(wanted)
    list(REMOVE_ITEM wanted ${first_known} ${second_known})
    if(wanted)
      message(FATAL_ERROR "CUDA ${first_version} cannot compile for: ${wanted}")
    endif()
    set(wanted ${CHAINLAT_CUDA_ARCHITECTURES})
  else()
    find_gpu_architectures(present)
    keep_known(wanted first_known ${present})
    if(NOT wanted AND CHAINLAT_TESTS)
      set(wanted 90)
    elseif(NOT wanted)
      set(wanted 80 90)  # As in a container's build, or on a cluster's login node.
    endif()
    list(APPEND wanted ${present})
  endif()
  keep_known(first_architectures first_known ${wanted})
  keep_known(second_architectures second_known ${wanted})
  if(NOT first_architectures)
    message(FATAL_ERROR "CUDA ${first_version} can compile for none of: ${wanted}")
  endif()

  # The newest PTX is the fastest on later GPUs. The oldest lets the build run on any other.
  list(GET first_architectures 0 newest)
  if(CHAINLAT_CUDA_ARCHITECTURES)
    list(GET first_architectures -1 oldest)
  else()
    list(GET families -1 oldest)
  endif()
  keep_known(ptx_architectures first_known ${newest} ${oldest})

  foreach(result first_version second_version first_architectures second_architectures
          ptx_architectures)
    set(${result} ${${result}} PARENT_SCOPE)
  endforeach()
endfunction()
