add_executable(idle_qps idle_qps.cpp)
target_link_libraries(idle_qps PRIVATE ibemu::peer)
set_target_properties(idle_qps PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bench")
