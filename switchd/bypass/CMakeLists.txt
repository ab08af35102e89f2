target_sources(ibemu_switchd PRIVATE
  bypass_port.cpp
  bypasses.cpp)
