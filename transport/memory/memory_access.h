#pragma once

#include <atomic>
#include <cstring>
#include <optional>

#include "wire/bytes.h"

namespace ibemu::transport {

/// memcpy(), under a name that sanitizers do not intercept. They see no access by a real adapter,
/// and would end the program at one to memory that it has freed.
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

/// The way to the application's memory. Any access can fail, as one to an on-demand region does.
class MemoryAccess {
 public:
  virtual ~MemoryAccess() = default;

  [[nodiscard]] virtual bool read(std::uint64_t address, MutableBytes into) = 0;
  /// The last bytes become visible last, since programs spin on them.
  [[nodiscard]] virtual bool write(std::uint64_t address, Bytes from) = 0;
  /// Works on the aligned word at `address`, and returns the word's old value.
  virtual std::optional<std::uint64_t> compare_and_swap(std::uint64_t address,
                                                        std::uint64_t expected,
                                                        std::uint64_t desired) = 0;
  /// Whether other processes may see this memory, and so see a write that this one left half done.
  virtual bool may_be_shared() { return false; }
};

/// Plain copies, for memory that was there when it was registered.
MemoryAccess& direct_memory();

}  // namespace ibemu::transport
