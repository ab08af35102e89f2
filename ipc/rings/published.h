#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <type_traits>

#include "wire/bytes.h"

namespace ibemu::ipc {

/// A value in shared memory that one process writes and others read. It is a seqlock, so neither
/// side ever waits for the other. The writer serialises its own calls of store().
template <typename T>
class Published {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  void store(const T& value) {
    Words words{};
    std::memcpy(words.data(), &value, sizeof value);
    const std::uint32_t odd = version_.load(std::memory_order_relaxed) | 1;
    version_.store(odd, std::memory_order_relaxed);
    for (std::size_t i = 0; i < kWords; ++i) words_[i].store(words[i], std::memory_order_release);
    version_.store(odd + 1, std::memory_order_release);
  }

  /// Returns a number that changes with every store().
  std::uint32_t version() const { return version_.load(std::memory_order_acquire); }

  /// Returns nothing during a store(). It does not wait, since the writer may have been killed
  /// there.
  std::optional<T> try_load() const {
    const std::uint32_t before = version();
    Words words{};
    for (std::size_t i = 0; i < kWords; ++i) words[i] = words_[i].load(std::memory_order_acquire);
    if (before % 2 != 0 || before != version()) return std::nullopt;
    T value;
    std::memcpy(static_cast<void*>(&value), words.data(), sizeof value);
    return value;
  }

 private:
  static constexpr std::size_t kWords = divide_rounding_up(sizeof(T), sizeof(std::uint64_t));
  using Words = std::array<std::uint64_t, kWords>;

  std::atomic<std::uint32_t> version_;
  std::array<std::atomic<std::uint64_t>, kWords> words_;
};

}  // namespace ibemu::ipc
