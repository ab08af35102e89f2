ibemu_test(ipc SOURCES journal_test.cpp ring_test.cpp USES ibemu::ipc)
