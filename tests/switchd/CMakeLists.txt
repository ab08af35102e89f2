ibemu_test(switchd SOURCES attachment_test.cpp inbox_test.cpp USES ibemu::switchd TOPOLOGY star:2)
