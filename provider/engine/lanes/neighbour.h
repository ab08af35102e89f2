#pragma once

#include "link/presence.h"
#include "link/shared_memory.h"
#include "provider/engine/private_socket.h"

namespace ibemu::provider {

/// The process at the far end of some lanes. With the daemon out of the way, it is for us to wake.
class Neighbour {
 public:
  Neighbour(const link::FileDescriptor& presence, link::FileDescriptor knocker)
      : memory_(presence, sizeof(link::Presence)), knocker_(std::move(knocker)) {}

  /// Packets have been published to it, and a fence has followed. Returns whether that took its
  /// progress thread out of sleep.
  bool alert(bool one_sided) const {
    link::Presence& far = presence();
    if (far.poller_asleep.is_up() && far.poller_asleep.wake()) return false;
    if (!far.thread_asleep.is_up()) return false;
    const bool may_wait =
        far.thread_naps.load(std::memory_order_relaxed) != 0 && !far.is_urgent(one_sided);
    return !may_wait && wake_thread();
  }

  /// Wakes whichever of its threads should go on.
  void wake() const {
    if (!presence().poller_asleep.wake()) wake_thread();
  }

  /// In a forked child.
  void leave_to_parent() { knocker_ = {}; }

 private:
  link::Presence& presence() const { return memory_.as<link::Presence>(); }
  bool wake_thread() const {
    return presence().thread_asleep.take() && knocker_.send(bytes_of("!"));
  }

  link::Mapping memory_;
  PrivateSocket knocker_;
};

}  // namespace ibemu::provider
