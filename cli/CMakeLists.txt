find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)

add_executable(ibemu
  capture.cpp
  child.cpp
  compose.cpp
  down.cpp
  env.cpp
  fault.cpp
  installation.cpp
  main.cpp
  membership.cpp
  middleware.cpp
  narrator.cpp
  output.cpp
  run.cpp
  status.cpp
  up.cpp
  verdict.cpp
  why.cpp)
target_link_libraries(ibemu PRIVATE ibemu::control ibemu::input_files CLI11::CLI11 fmt::fmt)
add_dependencies(ibemu ibemu-switchd ibemu_preload)
# Parsing a command line gains nothing from the optimiser, which takes long over CLI11.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)
target_compile_definitions(ibemu PRIVATE IBEMU_VERSION="${PROJECT_VERSION}")
