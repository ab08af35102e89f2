file(GLOB page CONFIGURE_DEPENDS page/*.css page/*.html page/*.js page/*.svg)
add_custom_command(
  OUTPUT assets.cpp
  COMMAND "${CMAKE_COMMAND}" "-DFILES=${page}" -DOUTPUT=assets.cpp
          -P "${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake"
  DEPENDS embed.cmake ${page}
  VERBATIM)

ibemu_library(view
  SOURCES access_control.cpp pages.cpp server.cpp "${CMAKE_CURRENT_BINARY_DIR}/assets.cpp"
  USES ibemu::control ibemu::input_files Boost::boost fmt::fmt)
# A few requests a second gain nothing from the optimiser, which takes long over Beast.
set_source_files_properties(server.cpp PROPERTIES COMPILE_OPTIONS -O0)
