# libchainlat. The program and the tests link the static form, and may use internal headers.
find_package(Threads REQUIRED)
find_package(ZLIB)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.c)
add_library(chainlat_objects OBJECT ${library_sources})
target_include_directories(chainlat_objects PUBLIC include src)
target_link_libraries(chainlat_objects PUBLIC Threads::Threads m ${CMAKE_DL_LIBS})
set_property(SOURCE src/base/version.c PROPERTY COMPILE_DEFINITIONS
             CHL_VERSION="${PROJECT_VERSION}")
if(ZLIB_FOUND)
  target_compile_definitions(chainlat_objects PUBLIC CHL_HAVE_ZLIB)
  target_link_libraries(chainlat_objects PUBLIC ZLIB::ZLIB)
endif()

add_library(chainlat_internal STATIC)
target_link_libraries(chainlat_internal PUBLIC chainlat_objects)

add_library(chainlat SHARED)
target_link_libraries(chainlat PRIVATE chainlat_objects)
target_link_options(chainlat PRIVATE LINKER:--gc-sections
                    LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/exports.map)
set_target_properties(chainlat PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
