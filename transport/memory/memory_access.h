#pragma once

#include <cstring>
#include <optional>

#include "wire/bytes.h"

namespace ibemu::transport {

/// memcpy(), under a name that sanitizers do not intercept. They see no access by a real adapter,
/// and would end the program at one to memory that it has freed.
inline void copy_unsanitized(void* to, const void* from, std::size_t size) {
  __mempcpy(to, from, size);
}

/// A fetch-and-add or a compare-and-swap.
struct AtomicOperation {
  bool is_fetch_add = false;
  std::uint64_t swap_or_add = 0;
  std::uint64_t compare = 0;

  /// Returns the word's old value. It uses the CPU's own atomics, since other processes' adapters
  /// may share the memory.
  std::uint64_t apply(std::uint64_t& word) const;
};

/// The way to the application's memory. Any access can fail, as one to an on-demand region does.
class MemoryAccess {
 public:
  virtual ~MemoryAccess() = default;

  [[nodiscard]] virtual bool read(std::uint64_t address, MutableBytes into) = 0;
  /// The last bytes become visible last, since programs spin on them.
  [[nodiscard]] virtual bool write(std::uint64_t address, Bytes from) = 0;
  /// The aligned word at `address`, for an atomic operation, or null.
  virtual std::uint64_t* word_at(std::uint64_t address) = 0;
  /// Applies the operation to the aligned word at `address`, and returns the word's old value.
  virtual std::optional<std::uint64_t> update(std::uint64_t address,
                                              const AtomicOperation& operation) {
    std::uint64_t* word = word_at(address);
    return word ? std::optional{operation.apply(*word)} : std::nullopt;
  }
};

/// Plain copies, for memory that was there when it was registered.
MemoryAccess& direct_memory();

}  // namespace ibemu::transport
