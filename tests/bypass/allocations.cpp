#include "tests/bypass/allocations.h"

#include <cstdlib>

#ifndef __SANITIZE_ADDRESS__
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" void* __libc_malloc(std::size_t size);
extern "C" [[gnu::visibility("default")]] void* malloc(std::size_t size) {
  ++ibemu::test::allocations;
  return ibemu::test::memory_has_run_out ? nullptr : __libc_malloc(size);
}
#endif
