target_sources(ibemu_switchd PRIVATE
  capture.cpp
  captures.cpp)
