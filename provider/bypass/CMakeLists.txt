target_sources(ibemu_engine PRIVATE
  inbound.cpp
  offers.cpp
  outbound.cpp)
