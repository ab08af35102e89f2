# CTest runs the shortest soak that there is, and scripts/soak a long one.
ibemu_test(soak SOURCES footprint.cpp soak_test.cpp USES ibemu::stream
  TOPOLOGY "${CMAKE_CURRENT_SOURCE_DIR}/fabric.yaml")
set_tests_properties(soak PROPERTIES ENVIRONMENT_MODIFICATION IBEMU_NO_CUT_THROUGH=unset:)
