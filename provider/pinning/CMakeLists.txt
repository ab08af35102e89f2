if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set(call_sites call_sites_x86_64.cpp)
else()
  set(call_sites call_sites_arm64.cpp)
endif()

ibemu_library(pinning
  SOURCES
    ${call_sites} diversion.cpp kept_pages.cpp mapping_calls.cpp mappings.cpp page_access.cpp
    pin.cpp pin_lock.cpp pin_table.cpp run_tree.cpp scratch_memory.cpp writable_code.cpp)
# A sanitizer's runtime calls this code when it unmaps memory, and must not be entered again.
# Without optimisation, the linker could pick another library's sanitized copy of an inline function.
target_compile_options(ibemu_pinning PRIVATE -fno-sanitize=all -O2)
