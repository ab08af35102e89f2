target_sources(ibemu_switchd PRIVATE
  adapter_faults.cpp
  bypass_port.cpp
  inbox.cpp
  node_adapter.cpp
  node_adapters.cpp
  process.cpp
  queue_checks.cpp
  waker.cpp)
