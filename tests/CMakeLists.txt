# Each unit/test_*.c is a cmocka program; the other C files there serve them all.
find_library(CMOCKA_LIBRARY cmocka REQUIRED)
find_path(CMOCKA_INCLUDE_DIR cmocka.h REQUIRED)

file(GLOB test_sources CONFIGURE_DEPENDS unit/test_*.c)
file(GLOB support_sources CONFIGURE_DEPENDS unit/support/*.c)

add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC unit)
target_include_directories(test_support SYSTEM PUBLIC ${CMOCKA_INCLUDE_DIR})
target_link_libraries(test_support PUBLIC chainlat_internal ${CMOCKA_LIBRARY})

foreach(source ${test_sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support)
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()

# The loop over records is the program's, not the library's.
target_sources(test_records PRIVATE ${PROJECT_SOURCE_DIR}/cli/frame/records.c)
target_include_directories(test_records PRIVATE ${PROJECT_SOURCE_DIR}/cli)

add_subdirectory(scarcity)
add_subdirectory(profiling)
add_subdirectory(emulator)
