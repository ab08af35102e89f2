find_package(fmt REQUIRED)

ibemu_library(topology
  SOURCES devices.cpp generate.cpp names.cpp text.cpp
  USES ibemu::wire fmt::fmt)
