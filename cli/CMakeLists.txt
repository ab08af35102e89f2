find_package(Boost 1.74 CONFIG REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)

add_subdirectory(view)

add_executable(ibemu
  commands/capture.cpp
  commands/completion.cpp
  commands/compose.cpp
  commands/doctor.cpp
  commands/down.cpp
  commands/draw.cpp
  commands/env.cpp
  commands/fault.cpp
  commands/manual.cpp
  commands/run.cpp
  commands/status.cpp
  commands/up.cpp
  commands/view.cpp
  commands/why.cpp
  doctor/executable.cpp
  doctor/fabric.cpp
  doctor/installation.cpp
  doctor/isolation.cpp
  doctor/kernel.cpp
  doctor/program.cpp
  doctor/rdma_core.cpp
  launch/child.cpp
  launch/failure_printer.cpp
  launch/installation.cpp
  launch/membership.cpp
  launch/middleware.cpp
  launch/run_outcome.cpp
  main.cpp
  render/graph.cpp
  render/output.cpp
  render/status_tables.cpp
  render/table.cpp
  render/text.cpp)
target_link_libraries(ibemu PRIVATE ibemu::control ibemu::input_files ibemu::view
                                    Boost::boost CLI11::CLI11 fmt::fmt)
# The doctor tries what the provider and the trunks would.
target_link_libraries(ibemu PRIVATE ibemu::abi ibemu::trunk_media)
add_dependencies(ibemu ibemu-switchd ibemu_preload)
# Parsing a command line gains nothing from the optimiser, which takes long over CLI11.
set_source_files_properties(commands/completion.cpp commands/manual.cpp main.cpp
  PROPERTIES COMPILE_OPTIONS -O0)
target_compile_definitions(ibemu PRIVATE IBEMU_VERSION="${PROJECT_VERSION}")
