ibemu_library(waking_model SOURCES model.cpp scheduler.cpp USES ibemu::os)

ibemu_test(waking SOURCES policies_test.cpp seeds_test.cpp USES ibemu::waking_model)
