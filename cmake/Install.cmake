# What `cmake --install` copies: the library for C users, or the native part of the Python wheel.
if(SKBUILD)
  # A wheel cannot hold symbolic links, so there the library has one plain name.
  set_property(TARGET chainlat PROPERTY VERSION)
  set_property(TARGET chainlat PROPERTY SOVERSION)
  install(TARGETS chainlat LIBRARY DESTINATION chainlat)
  install(TARGETS chainlat_program RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})
  return()
endif()

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

target_include_directories(chainlat INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
install(TARGETS chainlat EXPORT chainlat INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS chainlat_program)
install(DIRECTORY include/chainlat TYPE INCLUDE)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/chainlat)
write_basic_package_version_file(chainlat-config-version.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT chainlat NAMESPACE chainlat:: FILE chainlat-config.cmake
        DESTINATION ${package_folder})
install(FILES ${PROJECT_BINARY_DIR}/chainlat-config-version.cmake DESTINATION ${package_folder})

# Paths are relative to the file, since `cmake --install --prefix` can change the prefix later.
file(RELATIVE_PATH headers_from_library ${CMAKE_INSTALL_FULL_LIBDIR}
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${CMAKE_CURRENT_LIST_DIR}/chainlat.pc.in chainlat.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/chainlat.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# The installed program makes its own links and completion script.
if(NOT CMAKE_CROSSCOMPILING)
  configure_file(${CMAKE_CURRENT_LIST_DIR}/RunInstalled.cmake.in RunInstalled.cmake @ONLY)
  install(SCRIPT ${PROJECT_BINARY_DIR}/RunInstalled.cmake)
endif()
