find_package(fmt REQUIRED)
find_package(Threads REQUIRED)

ibemu_library(engine PER_PACKET LTO
  SOURCES
    engine.cpp
    engines.cpp
    event_channel.cpp
    fabric_link.cpp
    injected_faults.cpp
    linger.cpp
    poll_wait.cpp
    progress_thread.cpp
    queue_checks.cpp
  USES ibemu::control ibemu::transport Threads::Threads)
target_link_libraries(ibemu_engine PRIVATE fmt::fmt-header-only)
