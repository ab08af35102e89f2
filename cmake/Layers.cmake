# ibemu_layer(FOLDER [NO_IO] [USES folder...]) adds a top-level folder, and makes the build fail if it
# includes a header of any other layer than those named.
function(ibemu_layer folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg NO_IO "" USES)
  add_subdirectory(${folder})
  list(JOIN arg_USES , uses)
  add_custom_target(check_${folder}_layer ALL
    COMMAND "${CMAKE_COMMAND}" "-DFOLDER=${PROJECT_SOURCE_DIR}/${folder}" -DUSES=${uses}
            -DNO_IO=${arg_NO_IO} -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/CheckLayer.cmake"
    COMMENT "Checking what ${folder}/ includes"
    VERBATIM)
endfunction()
