# The build's checks of which folder includes which.

# ibemu_forbid_cycles(FOLDER) makes the build fail if folders below FOLDER include each other.
function(ibemu_forbid_cycles folder)
  add_custom_target(check_${folder}_cycles ALL
    COMMAND "${CMAKE_COMMAND}" "-DFOLDER=${PROJECT_SOURCE_DIR}/${folder}"
            -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/CheckCycles.cmake"
    COMMENT "Checking ${folder}/ for include cycles"
    VERBATIM)
endfunction()

# ibemu_layer(FOLDER [NO_IO] [USES folder...]) adds a top-level folder. The build fails if it includes
# a header of any other layer than those named, or has an include cycle. A layer can use only those
# that were added before it, so there is no cycle between layers either.
function(ibemu_layer folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg NO_IO "" USES)
  foreach(used IN LISTS arg_USES)
    string(REGEX REPLACE "/.*" "" layer "${used}")
    if(NOT TARGET check_${layer}_layer)
      message(FATAL_ERROR "${folder}/ cannot use ${used}/, which is not an earlier layer")
    endif()
  endforeach()

  add_subdirectory(${folder})
  list(JOIN arg_USES , uses)
  add_custom_target(check_${folder}_layer ALL
    COMMAND "${CMAKE_COMMAND}" "-DFOLDER=${PROJECT_SOURCE_DIR}/${folder}" -DUSES=${uses}
            -DNO_IO=${arg_NO_IO} -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/CheckLayer.cmake"
    COMMENT "Checking what ${folder}/ includes"
    VERBATIM)
  ibemu_forbid_cycles(${folder})
endfunction()
