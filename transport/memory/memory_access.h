#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>

#include "wire/bytes.h"

namespace ibemu::transport {

/// Does as memcpy(), under a name that sanitizers do not intercept. They see no access by a real
/// adapter, and would end the program at one to memory that it has freed.
inline void copy_unsanitized(void* to, const void* from, std::size_t size) {
  __mempcpy(to, from, size);
}

/// Returns the word's old value. It uses the CPU's own atomics, since other processes' adapters may
/// share the memory.
inline std::uint64_t compare_and_swap(std::uint64_t& word, std::uint64_t expected,
                                      std::uint64_t desired) {
  std::atomic_ref{word}.compare_exchange_strong(expected, desired);
  return expected;
}

/// How the adapter reaches the memory of a region. Any access can fail, as one to an on-demand
/// region does, and then returns false or nothing. It is called from within the adapter's
/// functions, under whatever lock their caller holds, and must not call back into the adapter,
/// except to report an incident.
class MemoryAccess {
 public:
  virtual ~MemoryAccess() = default;

  [[nodiscard]] virtual bool read(std::uint64_t address, MutableBytes into) = 0;
  /// Must make the last bytes visible last, since programs spin on them.
  [[nodiscard]] virtual bool write(std::uint64_t address, Bytes from) = 0;
  /// Works on the aligned word at `address`, and returns the word's old value.
  virtual std::optional<std::uint64_t> compare_and_swap(std::uint64_t address,
                                                        std::uint64_t expected,
                                                        std::uint64_t desired) = 0;
  /// Returns true if other processes may see this memory, and so see a write that this one left
  /// half done.
  virtual bool may_be_shared() { return false; }
};

/// Returns an access by plain copies, for memory that is known to be mapped. It never fails, and
/// has no state.
MemoryAccess& direct_memory();

}  // namespace ibemu::transport
