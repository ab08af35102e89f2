ibemu_test(os SOURCES poll_policy_test.cpp USES ibemu::os)
