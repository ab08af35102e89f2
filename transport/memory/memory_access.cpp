#include "transport/memory/memory_access.h"

#include <atomic>
#include <cstring>

namespace ibemu::transport {
namespace {

/// memcpy stores in any order, and some bytes twice, so the last word gets a store of its own.
template <std::size_t WordSize>
void copy_ending_with_word(std::uint8_t* to, Bytes from) {
  const std::size_t body = from.size() - WordSize;
  std::memcpy(to, from.data(), body);
  std::atomic_thread_fence(std::memory_order_release);
  std::memcpy(to + body, from.data() + body, WordSize);
}

class DirectMemory final : public MemoryAccess {
 public:
  bool read(std::uint64_t address, MutableBytes into) override {
    std::memcpy(into.data(), reinterpret_cast<const void*>(address), into.size());
    return true;
  }

  bool write(std::uint64_t address, Bytes from) override {
    auto* to = reinterpret_cast<std::uint8_t*>(address);
    if (from.size() >= 8) {
      copy_ending_with_word<8>(to, from);
    } else if (from.size() >= 4) {
      copy_ending_with_word<4>(to, from);
    } else if (!from.empty()) {
      copy_ending_with_word<1>(to, from);
    }
    return true;
  }

  std::uint64_t* word_at(std::uint64_t address) override {
    return reinterpret_cast<std::uint64_t*>(address);
  }
};

}  // namespace

MemoryAccess& direct_memory() {
  // Never destroyed: packets still arrive while the program runs its exit handlers.
  static auto* const memory = new DirectMemory;
  return *memory;
}

}  // namespace ibemu::transport
