#pragma once

#include <chrono>
#include <optional>

#include "ipc/rings/ring.h"
#include "wire/time.h"

namespace ibemu::ipc {

/// Tells the writer of a full ring whether the reader is slow or has stopped. A reader counts as
/// stopped once it has made no progress for kPatience. It takes time as an argument, and needs the
/// same lock as the ring's writer.
class Standstill {
 public:
  static constexpr Duration kPatience = std::chrono::milliseconds{20};

  /// Notes how far the reader has come. Returns true if it has not moved for kPatience.
  bool has_lasted(Instant now, Ring::Position consumed) {
    if (consumed > consumed_) {
      consumed_ = consumed;
      since_ = now;
    }
    return now >= deadline();
  }
  /// Returns when has_lasted() will turn true, unless the reader moves.
  Instant deadline() const { return since_ + kPatience; }
  /// Returns when the reader was last seen to move.
  Instant since() const { return since_; }

 private:
  std::optional<Ring::Position> consumed_;
  Instant since_;
};

}  // namespace ibemu::ipc
