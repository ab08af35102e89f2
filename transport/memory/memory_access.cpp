#include "transport/memory/memory_access.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace ibemu::transport {
namespace {

/// Programs spin on the last bytes of a message, up to this many.
constexpr std::size_t kTailSize = sizeof(std::uint64_t);

/// Stores the first word of `from`, if it has one and `to` is aligned for it. Returns how many
/// bytes it stored.
template <typename Word>
std::size_t release_word(std::uint8_t* to, Bytes from) {
  if (from.size() < sizeof(Word) || reinterpret_cast<std::uintptr_t>(to) % sizeof(Word) != 0)
    return 0;
  Word word;
  std::memcpy(&word, from.data(), sizeof word);
  std::atomic_ref{*reinterpret_cast<Word*>(to)}.store(word, std::memory_order_release);
  return sizeof word;
}

/// Whoever sees one of these bytes sees all that was stored before it, and never half of an aligned
/// word. memcpy stores in any order and some bytes twice, and a misaligned store may come apart.
void copy_in_order(std::uint8_t* to, Bytes from) {
  while (!from.empty()) {
    std::size_t size = release_word<std::uint64_t>(to, from);
    if (size == 0) size = release_word<std::uint32_t>(to, from);
    if (size == 0) size = release_word<std::uint16_t>(to, from);
    if (size == 0) size = release_word<std::uint8_t>(to, from);
    to += size;
    from = from.subspan(size);
  }
}

class DirectMemory final : public MemoryAccess {
 public:
  bool read(std::uint64_t address, MutableBytes into) override {
    copy_unsanitized(into.data(), reinterpret_cast<const void*>(address), into.size());
    return true;
  }

  bool write(std::uint64_t address, Bytes from) override {
    auto* to = reinterpret_cast<std::uint8_t*>(address);
    const std::size_t body = from.size() - std::min(from.size(), kTailSize);
    if (body != 0) copy_unsanitized(to, from.data(), body);
    copy_in_order(to + body, from.subspan(body));
    return true;
  }

  std::optional<std::uint64_t> compare_and_swap(std::uint64_t address, std::uint64_t expected,
                                                std::uint64_t desired) override {
    return transport::compare_and_swap(*reinterpret_cast<std::uint64_t*>(address), expected,
                                       desired);
  }
};

}  // namespace

MemoryAccess& direct_memory() {
  // Never destroyed: packets still arrive while the program runs its exit handlers.
  static auto* const memory = new DirectMemory;
  return *memory;
}

}  // namespace ibemu::transport
