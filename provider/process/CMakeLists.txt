target_sources(ibemu_engine PRIVATE
  background_thread.cpp
  private_socket.cpp
  process_memory.cpp
  signals.cpp)
