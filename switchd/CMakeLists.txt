find_package(Boost 1.74 CONFIG REQUIRED)
find_package(CLI11 REQUIRED)
find_package(spdlog REQUIRED)

ibemu_library(switchd PER_PACKET
  SOURCES
    adapter.cpp
    capture.cpp
    captures.cpp
    connection.cpp
    control_server.cpp
    counter_files.cpp
    daemon.cpp
    device_files.cpp
    event_loop.cpp
    hosts.cpp
    inbox.cpp
    lane_port.cpp
    lanes.cpp
    launch.cpp
    process.cpp
    program.cpp
    queue_checks.cpp
    quotas.cpp
    rdma_cm/abi.cpp
    rdma_cm/channel.cpp
    rdma_cm/commands.cpp
    request.cpp
    sites/bulletins.cpp
    sites/fabric_key.cpp
    sites/polls.cpp
    sites/site.cpp
    sites/trunk_end.cpp
    sites/trunk_settings.cpp
    socket.cpp
    socket_file.cpp
    sysfs.cpp
    timeline.cpp
    umad_file.cpp
    verb_faults.cpp
    warnings.cpp
    why/clues.cpp
    why/evidence.cpp
    why/explainer.cpp
    why/failure.cpp
    why/history.cpp
    why/inquest.cpp
    why/setbacks.cpp
    why/watchers.cpp
  USES ibemu::cm ibemu::control ibemu::fabric ibemu::input_files ibemu::trunk Boost::boost
       spdlog::spdlog)
add_subdirectory(commands)
target_compile_definitions(ibemu_switchd PRIVATE IBEMU_VERSION="${PROJECT_VERSION}")

add_executable(ibemu-switchd main.cpp)
target_link_libraries(ibemu-switchd PRIVATE ibemu::switchd CLI11::CLI11)
target_compile_definitions(ibemu-switchd PRIVATE IBEMU_VERSION="${PROJECT_VERSION}")
if(TARGET ibemu-dpdk)
  add_dependencies(ibemu-switchd ibemu-dpdk)
endif()
