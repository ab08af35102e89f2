ibemu_library(stream SOURCES stream.cpp USES ibemu::peer ibemu::control)

ibemu_test(lanes SOURCES allocations.cpp lanes_test.cpp stress_test.cpp USES ibemu::stream
  TOPOLOGY fat-tree:2,2,2)
set_tests_properties(lanes PROPERTIES ENVIRONMENT_MODIFICATION IBEMU_NO_CUT_THROUGH=unset:)
