// Memory for code that runs inside malloc(). It is mapped far from the program's, because a program
// may expect an address that it has unmapped to stay free.
#pragma once

#include <cstdint>
#include <new>

#include "provider/pinning/range.h"

namespace ibemu::pinning {

/// Maps zeroed, writable pages. Returns their address, or 0.
std::uint64_t map_scratch(std::uint64_t size);
/// Calls mremap() with a scratch address as its target. Returns that address, or 0.
std::uint64_t remap_to_scratch(std::uint64_t address, std::uint64_t old_size,
                               std::uint64_t new_size, int flags);
void unmap(Range pages);

/// Allocates objects from scratch memory, which it reuses and never unmaps. The caller must hold a
/// PinLock.
template <typename T>
class ScratchPool {
 public:
  /// Returns null if the kernel has no memory.
  T* create() {
    if (Unused* unused = unused_) {
      unused_ = unused->next;
      return new (unused) T{};
    }
    if (fresh_.size() < sizeof(T)) {
      const std::uint64_t block = map_scratch(kBlockSize);
      if (block == 0) return nullptr;
      fresh_ = {block, block + kBlockSize};
    }
    fresh_.end -= sizeof(T);
    return new (reinterpret_cast<void*>(fresh_.end)) T{};
  }

  void destroy(T* object) {
    object->~T();
    unused_ = new (object) Unused{unused_};
  }

 private:
  static constexpr std::uint64_t kBlockSize = std::uint64_t{64} * 1024;

  struct Unused {
    Unused* next;
  };

  Unused* unused_ = nullptr;
  Range fresh_;
};

}  // namespace ibemu::pinning
