#pragma once

#include <optional>

#include "ipc/rings/ring.h"
#include "wire/time.h"

namespace ibemu::ipc {

/// Watches the reader of a full ring. It may hold up the writer only for so long without progress.
class Standstill {
 public:
  static constexpr Duration kPatience = std::chrono::milliseconds{20};

  /// Notes how far the reader has come. Returns true once patience has run out.
  bool has_lasted(Instant now, Ring::Position consumed) {
    if (consumed > consumed_) {
      consumed_ = consumed;
      since_ = now;
    }
    return now >= deadline();
  }
  /// When to ask again.
  Instant deadline() const { return since_ + kPatience; }
  /// When the reader was last seen to move.
  Instant since() const { return since_; }

 private:
  std::optional<Ring::Position> consumed_;
  Instant since_;
};

}  // namespace ibemu::ipc
