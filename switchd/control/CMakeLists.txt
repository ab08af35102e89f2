target_sources(ibemu_switchd PRIVATE
  commands/attachment.cpp
  commands/devices.cpp
  commands/dispatch.cpp
  commands/faults.cpp
  commands/lifetime.cpp
  commands/merge.cpp
  commands/node_files.cpp
  commands/observation.cpp
  commands/route.cpp
  commands/status.cpp
  commands/timeline.cpp
  commands/wiring.cpp
  connection.cpp
  control_server.cpp
  request.cpp
  socket_file.cpp)
