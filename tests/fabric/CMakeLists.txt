ibemu_test(fabric SOURCES rig.cpp forwarding_test.cpp USES ibemu::fabric)
