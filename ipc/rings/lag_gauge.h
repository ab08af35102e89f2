#pragma once

#include <atomic>
#include <chrono>

#include "ipc/rings/ring.h"
#include "wire/time.h"

namespace ibemu::ipc {

/// Tells how long packets have waited in a ring, without a time stamp on each.
///
/// The ring's writer calls stamp(). The gauge may lie in shared memory, where another process can
/// query it without a lock, given the ring's `consumed`. All zeros is a fresh gauge.
class LagGauge {
 public:
  /// Notes that the packets since the last call were written at `now`.
  void stamp(Instant now, const RingWriter& ring) {
    // Reading the reader's position costs a cache miss, so it is done only this often.
    constexpr Duration kProbeInterval = std::chrono::milliseconds{1};
    if (latest_.position() == ring.position()) return;
    latest_.set(ring.position(), now);
    if (now - probe_.time() > kProbeInterval && ring.consumed() >= probe_.position()) {
      read_until_.store(probe_.time(), std::memory_order_relaxed);
      probe_.set(ring.position(), now);
    }
  }

  /// Returns true only if some unread packet was written before `time`. It may overlook one.
  bool has_unread_before(Instant time, Ring::Position consumed) const {
    return probe_.is_unread_before(time, consumed) || latest_.is_unread_before(time, consumed);
  }

  /// Returns true only if the reader has taken every packet that was stamped by `time`.
  bool has_read_until(Instant time, Ring::Position consumed) const {
    return consumed >= latest_.position() || read_until_.load(std::memory_order_relaxed) > time;
  }

 private:
  /// A position in the ring, and the time at which the writer reached it.
  class Sample {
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

  Sample probe_;  ///< This one stays until the reader has passed it.
  Sample latest_;
  std::atomic<Instant> read_until_;  ///< The time of the last probe that the reader has passed.
};

}  // namespace ibemu::ipc
