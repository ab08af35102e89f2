// The test program's malloc(), which the provider's allocations come to as well. Under a sanitizer,
// which has its own, nothing is counted and nothing fails.
#pragma once

#include <atomic>
#include <cstdint>

namespace ibemu::test {

inline std::atomic<std::uint64_t> allocations;
/// While it is set, the calling thread's allocations fail.
inline thread_local bool memory_has_run_out = false;

}  // namespace ibemu::test
