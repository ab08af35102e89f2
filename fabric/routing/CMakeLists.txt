ibemu_library(routing
  SOURCES credit_loop.cpp fat_tree.cpp graph.cpp multicast.cpp paths.cpp routing.cpp
  USES ibemu::wire)
