ibemu_test(lanes SOURCES lanes_test.cpp stream.cpp stress_test.cpp USES ibemu::peer ibemu::control
  TOPOLOGY fat-tree:2,2,2)
set_tests_properties(lanes PROPERTIES ENVIRONMENT_MODIFICATION IBEMU_NO_CUT_THROUGH=unset:)
