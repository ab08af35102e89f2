target_sources(ibemu_switchd PRIVATE
  attachment.cpp
  devices.cpp
  dispatch.cpp
  faults.cpp
  lifetime.cpp
  merge.cpp
  node_files.cpp
  observation.cpp
  route.cpp
  status.cpp
  timeline.cpp
  wiring.cpp)
# For its names of QP types and states.
target_link_libraries(ibemu_switchd PRIVATE ibemu::transport)
