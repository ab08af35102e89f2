#pragma once

#include "ipc/rings/ring.h"
#include "wire/time.h"

namespace ibemu::ipc {

/// Tells how long a ring's reader has left packets lying. The writer keeps it, in memory that may
/// be shared, and all zeros is a fresh one.
class LagGauge {
 public:
  /// Notes the time at which packets have been written.
  void stamp(Instant now, const RingWriter& ring) {
    // A look at the reader costs a cache miss.
    constexpr Duration kProbeInterval = std::chrono::milliseconds{1};
    if (latest_.position() == ring.position()) return;
    latest_.set(ring.position(), now);
    if (now - probe_.time() > kProbeInterval && ring.consumed() >= probe_.position()) {
      read_until_.store(probe_.time(), std::memory_order_relaxed);
      probe_.set(ring.position(), now);
    }
  }

  /// Whether some unread packet was written before `time`. It may overlook one.
  bool has_unread_before(Instant time, Ring::Position consumed) const {
    return probe_.is_unread_before(time, consumed) || latest_.is_unread_before(time, consumed);
  }

  /// Whether the reader is sure to have taken every packet that was written by `time`.
  bool has_read_until(Instant time, Ring::Position consumed) const {
    return consumed >= latest_.position() || read_until_.load(std::memory_order_relaxed) > time;
  }

 private:
  /// When the writer got so far.
  class Milestone {
   public:
    Ring::Position position() const { return position_.load(std::memory_order_acquire); }
    Instant time() const { return time_.load(std::memory_order_relaxed); }
    void set(Ring::Position position, Instant time) {
      time_.store(time, std::memory_order_relaxed);
      position_.store(position, std::memory_order_release);
    }
    bool is_unread_before(Instant limit, Ring::Position consumed) const {
      return consumed < position() && time() < limit;
    }

   private:
    std::atomic<Ring::Position> position_;
    std::atomic<Instant> time_;
  };

  Milestone probe_;  ///< Kept until the reader has passed it.
  Milestone latest_;
  std::atomic<Instant> read_until_;  ///< The time of the last probe that the reader has passed.
};

}  // namespace ibemu::ipc
