#pragma once

#include <algorithm>
#include <bitset>
#include <cstdint>

namespace ibemu::trunk {

/// Detects replayed datagrams. It admits each number once, in any order within kSize of the
/// highest. It calls nothing. It has no lock, so only one thread at a time may use it.
class ReplayWindow {
 public:
  static constexpr std::uint64_t kSize = 8192;

  /// Returns false if the number has passed before, or is too old to tell. The caller must have
  /// authenticated it.
  [[nodiscard]] bool admit(std::uint64_t number) {
    if (number >= end_) {
      const std::uint64_t skipped = std::min(number - end_, kSize);
      for (std::uint64_t back = 1; back <= skipped; ++back) seen_[(number - back) % kSize] = false;
      end_ = number + 1;
    } else if (end_ - number > kSize || seen_[number % kSize]) {
      return false;
    }
    seen_[number % kSize] = true;
    return true;
  }

 private:
  std::uint64_t end_ = 0;  ///< One past the highest number so far.
  std::bitset<kSize> seen_;
};

}  // namespace ibemu::trunk
