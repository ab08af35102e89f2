target_sources(ibemu_switchd PRIVATE
  event_loop.cpp
  program.cpp
  quotas.cpp
  socket.cpp
  warnings.cpp)
