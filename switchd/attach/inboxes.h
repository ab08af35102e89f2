#pragma once

#include <cstdint>
#include <vector>

#include "ipc/attachment/attachment.h"
#include "switchd/attach/inbox.h"

namespace ibemu::switchd {

/// The inboxes of one process, one for each channel (a port and a VL). Only those that have been
/// written to are ever looked at, by either side.
///
/// It touches the shared rings and calls nothing else. It is used on the daemon's one thread.
class Inboxes {
 public:
  Inboxes(ipc::Rings& rings, std::size_t channels) : rings_(rings) {
    for (std::size_t channel = 0; channel < channels; ++channel)
      inboxes_.emplace_back(rings.channels[channel]);
  }

  Inbox& operator[](std::size_t channel) { return inboxes_[channel]; }

  /// Returns an inbox that is about to be written to, and has the process read it from now on.
  Inbox& use(std::size_t channel) {
    if ((in_use_ >> channel & 1) == 0) {
      in_use_ |= 1U << channel;
      rings_.in_use.store(in_use_, std::memory_order_release);
    }
    return inboxes_[channel];
  }

  /// Calls `visit(channel, inbox)` for each inbox in use.
  void for_each(const auto& visit) {
    ipc::for_each_channel(in_use_, [&](std::size_t channel) { visit(channel, inboxes_[channel]); });
  }

  /// Returns whether `test(inbox)` holds for some inbox in use.
  bool any(const auto& test) const {
    bool holds = false;
    ipc::for_each_channel(in_use_, [&](std::size_t channel) { holds |= test(inboxes_[channel]); });
    return holds;
  }

  /// Has for_each() and any() visit no inbox any more.
  void close() { in_use_ = 0; }

 private:
  ipc::Rings& rings_;
  std::vector<Inbox> inboxes_;
  std::uint32_t in_use_ = 0;
};

}  // namespace ibemu::switchd
