find_package(Threads REQUIRED)

ibemu_library(engine
  SOURCES
    engine.cpp engines.cpp event_channel.cpp fabric_link.cpp poll_wait.cpp private_socket.cpp
    process_memory.cpp progress_thread.cpp
  USES ibemu::control ibemu::transport Threads::Threads)
