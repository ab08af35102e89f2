ibemu_library(trunk_recorder SOURCES recorder.cpp USES ibemu::trunk_protocol)

ibemu_test(trunk_protocol
  SOURCES
    crypto_test.cpp encryption_test.cpp handshake_test.cpp malformed_test.cpp
    random_medium_test.cpp simulated_cable.cpp traffic_test.cpp
  USES ibemu::trunk_recorder)

# Real media, with the far end in another process. The benchmark uses these too.
ibemu_library(trunk_rig SOURCES drive.cpp plug.cpp process.cpp wiring.cpp USES ibemu::trunk)
set(far_end_folder "${PROJECT_BINARY_DIR}/tests")
target_compile_definitions(ibemu_trunk_rig
  PUBLIC IBEMU_FAR_END="${far_end_folder}/trunk_far_end"
  PRIVATE IBEMU_HAS_DPDK=$<TARGET_EXISTS:ibemu-dpdk>)

add_executable(trunk_far_end far_end_main.cpp)
target_link_libraries(trunk_far_end PRIVATE ibemu::trunk_rig)
set_target_properties(trunk_far_end PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${far_end_folder}")
if(TARGET ibemu-dpdk)
  add_dependencies(trunk_far_end ibemu-dpdk)
endif()

ibemu_test(trunk_link
  SOURCES dpdk_test.cpp key_file_test.cpp link_test.cpp shared_memory_test.cpp udp_test.cpp
  USES ibemu::trunk_recorder ibemu::trunk_rig)
add_dependencies(trunk_link_test trunk_far_end)

# libibemu.so is loaded into every program, so it must not bring trunks or their libraries along, nor
# the fabric by way of os/ or ipc/.
add_test(NAME trunks_stay_out_of_the_library
  COMMAND "${CMAKE_READELF}" --wide --dynamic --syms $<TARGET_FILE:ibemu_preload>)
set_tests_properties(trunks_stay_out_of_the_library PROPERTIES
  PASS_REGULAR_EXPRESSION "5ibemu3ipc"
  FAIL_REGULAR_EXPRESSION "5ibemu5trunk;5ibemu6fabric;libgcrypt;liburing;librte_")
