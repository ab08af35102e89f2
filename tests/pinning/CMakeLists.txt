ibemu_test(pins SOURCES call_sites_test.cpp pin_test.cpp run_tree_test.cpp USES ibemu::pinning)
ibemu_test(pinned_regions SOURCES pinned_regions_test.cpp USES ibemu::peer ibemu::control
  TOPOLOGY "${PROJECT_SOURCE_DIR}/tests/verbs/fabric.yaml")
