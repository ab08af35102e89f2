ibemu_test(routing SOURCES routing_test.cpp USES ibemu::routing ibemu::topology)
