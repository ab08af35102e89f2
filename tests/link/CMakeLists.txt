ibemu_test(link SOURCES ring_test.cpp USES ibemu::link)
