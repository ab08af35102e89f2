ibemu_library(link SOURCES adaptive_wait.cpp shared_memory.cpp wakeup.cpp USES ibemu::wire)
