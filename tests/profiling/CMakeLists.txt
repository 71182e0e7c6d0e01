# Tests that run against stand-ins for NVIDIA's libraries. Each stand-in is built into a folder of
# its own under stand-ins/, to be put on LD_LIBRARY_PATH.
set(stand_ins ${PROJECT_BINARY_DIR}/stand-ins)

function(add_stand_in folder library source)
  add_library(${folder} MODULE ${source})
  target_include_directories(${folder} PRIVATE ${PROJECT_SOURCE_DIR}/src
                             ${PROJECT_SOURCE_DIR}/include)
  target_compile_definitions(${folder} PRIVATE ${ARGN})
  target_compile_options(${folder} PRIVATE -Wno-missing-prototypes -Wno-unused-parameter)
  set_target_properties(${folder} PROPERTIES C_VISIBILITY_PRESET default PREFIX "" SUFFIX ""
                        OUTPUT_NAME ${library} LIBRARY_OUTPUT_DIRECTORY ${stand_ins}/${folder})
endfunction()

function(add_run name program)
  add_test(NAME ${name} COMMAND ${program} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${ARGN}")
endfunction()

# Stands for tests that this build cannot run, so that ctest reports them.
function(add_skipped name reason)
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo "Skipped: ${reason}")
  set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION Skipped)
endfunction()

foreach(program test_gpu_layer test_loss_resources test_nvml)
  add_executable(${program} ${program}.c)
  target_link_libraries(${program} PRIVATE test_support)
endforeach()

foreach(driver 450 550)
  add_stand_in(driver-${driver} libcuda.so.1 stand_in_driver.c DRIVER=${driver})
  add_dependencies(test_gpu_layer driver-${driver})
  add_run(test_gpu_layer_${driver} test_gpu_layer LD_LIBRARY_PATH=${stand_ins}/driver-${driver})
endforeach()

add_dependencies(test_loss_resources driver-550)
foreach(backend cpu reference cuda)
  add_run(test_loss_resources_${backend} "test_loss_resources;${backend}")
endforeach()
set_tests_properties(test_loss_resources_cuda PROPERTIES SKIP_RETURN_CODE 77)
add_run(test_loss_resources_550 "test_loss_resources;cuda" LD_LIBRARY_PATH=${stand_ins}/driver-550
        CHAINLAT_KERNELS=/dev/null)

# The releases at which NVML's process list changed, as major * 1000 + minor.
foreach(release 450057 450066 510039 535043 535098 535104)
  add_stand_in(nvml-${release} libnvidia-ml.so.1 stand_in_nvml.c RELEASE=${release})
  add_dependencies(test_nvml nvml-${release} driver-550)
  add_run(test_nvml_${release} test_nvml
          LD_LIBRARY_PATH=${stand_ins}/driver-550:${stand_ins}/nvml-${release})
endforeach()

if(CHAINLAT_NVTX AND CHAINLAT_NVTX_DIR)
  add_stand_in(nvtx-tool nvtx-tool.so nvtx_tool.c)
  target_include_directories(nvtx-tool SYSTEM PRIVATE ${CHAINLAT_NVTX_DIR})
  add_executable(test_nvtx test_nvtx.c)
  target_link_libraries(test_nvtx PRIVATE test_support)
  add_dependencies(test_nvtx nvtx-tool)
  add_run(test_nvtx test_nvtx NVTX_INJECTION64_PATH=${stand_ins}/nvtx-tool/nvtx-tool.so
          NVTX_TOOL_LOG=${CMAKE_CURRENT_BINARY_DIR}/nvtx.log)
else()
  add_skipped(test_nvtx "no NVTX 3 headers were found")
endif()
