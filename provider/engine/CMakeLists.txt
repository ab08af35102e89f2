find_package(Threads REQUIRED)

ibemu_library(engine PER_PACKET LTO
  SOURCES
    connection/daemon_connection.cpp
    data_path/data_path.cpp
    data_path/fabric_link.cpp
    data_path/queue_checks.cpp
    engine.cpp
    engine_lease.cpp
    events/event_channel.cpp
    events/event_channels.cpp
    events/port_monitor.cpp
    faults/injected_faults.cpp
    fork/fork_handler.cpp
    runner/verb_runner.cpp
    waiting/pollers.cpp
    waiting/progress_thread.cpp
    xrc/xrc_domains.cpp
  USES ibemu::control ibemu::transport Threads::Threads)
