#pragma once

#include <vector>

#include "link/attachment.h"
#include "link/lane.h"

namespace ibemu::provider {

/// The rings from a process to the daemon.
class Uplink {
 public:
  explicit Uplink(link::Rings& rings)
      : rings_(rings), writers_(rings.channels.begin(), rings.channels.end()) {}

  link::RingWriter& ring(const Flow& flow) {
    return writers_[link::channel_of(flow.port, flow.vl)];
  }

  /// Of the last reservation in the flow's ring.
  void publish(const Flow& flow, std::size_t size) {
    const std::size_t channel = link::channel_of(flow.port, flow.vl);
    if ((in_use_ >> channel & 1) == 0) {
      in_use_ |= 1U << channel;
      rings_.in_use.store(in_use_, std::memory_order_release);
    }
    writers_[channel].publish(size);
    has_news_ = true;
  }

  /// Returns false if the ring is full.
  bool send(const link::LaneNotice& notice) {
    const MutableBytes slot = ring(notice.flow).reserve();
    if (slot.empty()) return false;
    std::ranges::copy(notice.bytes(), slot.begin());
    publish(notice.flow, sizeof notice);
    return true;
  }

  /// Whether anything has been published since the last call.
  bool take_news() { return std::exchange(has_news_, false); }

 private:
  link::Rings& rings_;
  std::vector<link::RingWriter> writers_;
  std::uint32_t in_use_ = 0;
  bool has_news_ = false;
};

}  // namespace ibemu::provider
