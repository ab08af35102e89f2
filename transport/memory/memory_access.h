#pragma once

#include "wire/bytes.h"

namespace ibemu::transport {

/// The way to the application's memory. It is not pinned, so every access can fail.
class MemoryAccess {
 public:
  virtual ~MemoryAccess() = default;

  [[nodiscard]] virtual bool read(std::uint64_t address, MutableBytes into) = 0;
  /// The last bytes become visible last, since programs spin on them.
  [[nodiscard]] virtual bool write(std::uint64_t address, Bytes from) = 0;
  /// The aligned word at `address`, for an atomic operation, or null.
  virtual std::uint64_t* word_at(std::uint64_t address) = 0;
};

/// Plain copies, for memory that was there when it was registered.
MemoryAccess& direct_memory();

}  // namespace ibemu::transport
