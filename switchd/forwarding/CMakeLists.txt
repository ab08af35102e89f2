target_sources(ibemu_switchd PRIVATE
  forwarder.cpp
  processes.cpp)
