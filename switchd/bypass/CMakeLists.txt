target_sources(ibemu_switchd PRIVATE
  bypasses.cpp)
