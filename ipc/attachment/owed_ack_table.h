#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <span>

#include "wire/owed_ack.h"

namespace ibemu::ipc {

/// A process's wire::OwedAck records, in the memory that it shares with the daemon. The daemon
/// sends what they still owe when the process has ended.
class OwedAckTable {
 public:
  static constexpr std::uint32_t kSize = 1U << 18;

  wire::OwedAck& at(std::uint32_t index) {
    if (index >= used_.load(std::memory_order_relaxed)) used_.store(index + 1);
    return records_[index];
  }

  /// The records that at() has ever given out. The pages of the rest need not be touched.
  std::span<const wire::OwedAck> used() const {
    return std::span{records_}.first(std::min(used_.load(), kSize));
  }

 private:
  std::atomic<std::uint32_t> used_;
  std::array<wire::OwedAck, kSize> records_;
};

}  // namespace ibemu::ipc
