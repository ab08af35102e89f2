#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <span>

#include "wire/owed_ack.h"

namespace ibemu::ipc {

/// A process's wire::OwedAck records, in the memory that it shares with the daemon. When the
/// process has ended, the daemon sends the acknowledgements that they still owe. Only the process
/// calls at(), and it must serialise those calls.
class OwedAckTable {
 public:
  static constexpr std::uint32_t kSize = 1U << 18;

  /// Returns a record for the process to write. `index` must be below kSize.
  wire::OwedAck& at(std::uint32_t index) {
    if (index >= used_.load(std::memory_order_relaxed)) used_.store(index + 1);
    return records_[index];
  }

  /// Returns the records up to the highest that at() has given out, so that the daemon need not
  /// touch the pages of the rest.
  std::span<const wire::OwedAck> used() const {
    return std::span{records_}.first(std::min(used_.load(), kSize));
  }

 private:
  std::atomic<std::uint32_t> used_;
  std::array<wire::OwedAck, kSize> records_;
};

}  // namespace ibemu::ipc
