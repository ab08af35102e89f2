#pragma once

#include <vector>

#include "ipc/attachment/attachment.h"
#include "ipc/bypass/bypass.h"

namespace ibemu::provider {

/// The rings from a process to the daemon.
class Uplink {
 public:
  explicit Uplink(ipc::Rings& rings)
      : rings_(rings), writers_(rings.channels.begin(), rings.channels.end()) {}

  ipc::RingWriter& ring(const Flow& flow) { return writers_[ipc::channel_of(flow.port, flow.vl)]; }

  /// Of the last reservation in the flow's ring.
  void publish(const Flow& flow, std::size_t size) {
    const std::size_t channel = ipc::channel_of(flow.port, flow.vl);
    if ((in_use_ >> channel & 1) == 0) {
      in_use_ |= 1U << channel;
      rings_.in_use.store(in_use_, std::memory_order_release);
    }
    writers_[channel].publish(size);
    has_news_ = true;
  }

  /// Returns false if the ring is full.
  bool send(const ipc::BypassNotice& notice) {
    const MutableBytes slot = ring(notice.flow).reserve();
    if (slot.empty()) return false;
    std::ranges::copy(notice.bytes(), slot.begin());
    publish(notice.flow, sizeof notice);
    return true;
  }

  /// Whether anything has been published since the last call.
  bool take_news() { return std::exchange(has_news_, false); }

 private:
  ipc::Rings& rings_;
  std::vector<ipc::RingWriter> writers_;
  std::uint32_t in_use_ = 0;
  bool has_news_ = false;
};

}  // namespace ibemu::provider
