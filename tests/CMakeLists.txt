find_package(GTest REQUIRED)

# ibemu_test(NAME SOURCES file... USES target...) builds build/tests/NAME_test, which CTest runs.
function(ibemu_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  add_executable(${name}_test ${arg_SOURCES})
  target_link_libraries(${name}_test PRIVATE ${arg_USES} GTest::gmock GTest::gtest_main)
  # Optimising GoogleTest's macros doubles the build time and tests nothing.
  target_compile_options(${name}_test PRIVATE -O0)
  target_compile_definitions(${name}_test PRIVATE IBEMU_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  set_target_properties(${name}_test PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
  add_test(NAME ${name} COMMAND ${name}_test --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES TIMEOUT 600)
endfunction()

add_subdirectory(wire)
add_subdirectory(link)
add_subdirectory(routing)
add_subdirectory(topology)
add_subdirectory(fabric)
