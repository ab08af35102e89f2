#include "transport/memory/memory_access.h"

#include <atomic>
#include <cstring>
#include <cstdlib>

#include "wire/types.h"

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

/// A full packet is mostly followed by the next, and a CPU's own prefetching stops at each page.
void prefetch_what_follows(std::uint64_t address, std::size_t size) {
  constexpr std::size_t kCacheLine = 64;
  if (size < size_of(Mtu::k1024)) return;
  for (std::size_t offset = size; offset < 2 * size; offset += kCacheLine) {
    __builtin_prefetch(reinterpret_cast<const void*>(address + offset), 0, /*into L2*/ 2);
  }
}

const bool kPf = !getenv("NOPF");
class DirectMemory final : public MemoryAccess {
 public:
  bool read(std::uint64_t address, MutableBytes into) override {
    std::memcpy(into.data(), reinterpret_cast<const void*>(address), into.size());
    if (kPf) prefetch_what_follows(address, into.size());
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
    if (kPf) prefetch_what_follows(address, from.size());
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
