ibemu_library(stream SOURCES stream.cpp USES ibemu::peer ibemu::control)

ibemu_test(bypass SOURCES allocations.cpp bypass_test.cpp stress_test.cpp USES ibemu::stream
  TOPOLOGY fat-tree:2,2,2)
set_tests_properties(bypass PROPERTIES ENVIRONMENT_MODIFICATION IBEMU_NO_CUT_THROUGH=unset:)

add_subdirectory(sim)
