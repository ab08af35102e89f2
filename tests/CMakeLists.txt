find_package(GTest REQUIRED)

# ibemu_test(NAME SOURCES file... USES target... [TOPOLOGY T]) builds build/tests/NAME_test, which
# CTest runs: with a topology, under `ibemu run` on a fabric of its own.
function(ibemu_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "TOPOLOGY" "SOURCES;USES")
  add_executable(${name}_test ${arg_SOURCES})
  target_link_libraries(${name}_test PRIVATE ${arg_USES} GTest::gmock GTest::gtest_main)
  # Optimising GoogleTest's macros doubles the build time and tests nothing.
  target_compile_options(${name}_test PRIVATE -O0)
  target_compile_definitions(${name}_test PRIVATE IBEMU_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  set_target_properties(${name}_test PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
  set(launcher ${CMAKE_CROSSCOMPILING_EMULATOR})
  if(arg_TOPOLOGY)
    set(launcher ibemu run --topology "${arg_TOPOLOGY}" --)
  endif()
  add_test(NAME ${name} COMMAND ${launcher} $<TARGET_FILE:${name}_test> --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES TIMEOUT 600)
endfunction()

add_subdirectory(wire)
add_subdirectory(link)
add_subdirectory(trunk)
add_subdirectory(routing)
add_subdirectory(cm)
add_subdirectory(topology)
add_subdirectory(fabric)
add_subdirectory(switchd)
add_subdirectory(shim)
add_subdirectory(sim)
add_subdirectory(verbs)
add_subdirectory(lanes)
add_subdirectory(soak)
