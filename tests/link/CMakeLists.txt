ibemu_test(link SOURCES journal_test.cpp poll_policy_test.cpp ring_test.cpp USES ibemu::link)
