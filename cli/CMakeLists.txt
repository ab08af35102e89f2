find_package(Boost 1.74 CONFIG REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)

add_subdirectory(view)

add_executable(ibemu
  capture.cpp
  child.cpp
  completion.cpp
  compose.cpp
  doctor.cpp
  doctor/executable.cpp
  doctor/fabric.cpp
  doctor/installation.cpp
  doctor/isolation.cpp
  doctor/kernel.cpp
  doctor/program.cpp
  doctor/rdma_core.cpp
  down.cpp
  draw.cpp
  env.cpp
  fault.cpp
  graph.cpp
  installation.cpp
  main.cpp
  manual.cpp
  membership.cpp
  middleware.cpp
  narrator.cpp
  output.cpp
  run.cpp
  status.cpp
  status_tables.cpp
  table.cpp
  text.cpp
  up.cpp
  verdict.cpp
  view.cpp
  why.cpp)
target_link_libraries(ibemu PRIVATE ibemu::control ibemu::input_files ibemu::view
                                    Boost::boost CLI11::CLI11 fmt::fmt)
# The doctor tries what the provider and the trunks would.
target_link_libraries(ibemu PRIVATE ibemu::abi ibemu::trunk_media)
add_dependencies(ibemu ibemu-switchd ibemu_preload)
# Parsing a command line gains nothing from the optimiser, which takes long over CLI11.
set_source_files_properties(completion.cpp main.cpp manual.cpp PROPERTIES COMPILE_OPTIONS -O0)
target_compile_definitions(ibemu PRIVATE IBEMU_VERSION="${PROJECT_VERSION}")
