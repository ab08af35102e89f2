find_package(fmt REQUIRED)
find_package(Threads REQUIRED)

ibemu_library(engine PER_PACKET LTO
  SOURCES
    engine.cpp engines.cpp event_channel.cpp fabric_link.cpp injected_faults.cpp linger.cpp
    poll_wait.cpp private_socket.cpp process_memory.cpp progress_thread.cpp queue_checks.cpp
    signals.cpp background_thread.cpp
    lanes/inbound.cpp lanes/offers.cpp lanes/outbound.cpp
  USES ibemu::control ibemu::transport Threads::Threads)
target_link_libraries(ibemu_engine PRIVATE fmt::fmt-header-only)
