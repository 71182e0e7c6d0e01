# The program, and a folder of links to it that bear the names of Kaldi's programs.
file(GLOB_RECURSE program_sources CONFIGURE_DEPENDS cli/*.c)
add_library(chainlat_commands OBJECT ${program_sources})
target_include_directories(chainlat_commands PRIVATE cli)
target_link_libraries(chainlat_commands PRIVATE chainlat_internal)

add_executable(chainlat_program)
target_link_libraries(chainlat_program PRIVATE chainlat_commands chainlat_internal)
set_target_properties(chainlat_program PROPERTIES OUTPUT_NAME chainlat)

if(NOT CMAKE_CROSSCOMPILING)
  add_custom_command(TARGET chainlat_program POST_BUILD
                     COMMAND chainlat_program kaldi-links --print-args=false
                             ${PROJECT_BINARY_DIR}/kaldi-bin)
endif()
