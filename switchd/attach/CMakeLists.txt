target_sources(ibemu_switchd PRIVATE
  adapter.cpp
  bypass_port.cpp
  hosts.cpp
  inbox.cpp
  process.cpp
  queue_checks.cpp
  verb_faults.cpp)
