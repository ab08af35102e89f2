ibemu_test(shim SOURCES shim_test.cpp TOPOLOGY star:2)
