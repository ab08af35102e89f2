ibemu_test(fabric SOURCES rig.cpp administrator_test.cpp forwarding_test.cpp USES ibemu::fabric)
