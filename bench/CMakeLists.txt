add_executable(idle_qps idle_qps.cpp)
target_link_libraries(idle_qps PRIVATE ibemu::peer)
set_target_properties(idle_qps PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bench")

add_executable(trunks trunks.cpp)
target_link_libraries(trunks PRIVATE ibemu::trunk_recorder ibemu::trunk_rig)
set_target_properties(trunks PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bench")
add_dependencies(trunks trunk_far_end)
