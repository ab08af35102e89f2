ibemu_library(bypass_sim SOURCES daemon.cpp process.cpp run.cpp world.cpp USES ibemu::ipc)

ibemu_test(bypass_sim SOURCES roles_test.cpp seeds_test.cpp USES ibemu::bypass_sim)
