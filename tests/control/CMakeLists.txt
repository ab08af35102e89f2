ibemu_test(control SOURCES client_test.cpp codec_test.cpp USES ibemu::control)
