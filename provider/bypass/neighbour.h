#pragma once

#include "ipc/attachment/presence.h"
#include "os/shared_memory.h"
#include "provider/process/private_socket.h"

namespace ibemu::provider {

/// The process at the far end of some lanes. With the daemon out of the way, it is for us to wake.
class Neighbour {
 public:
  Neighbour(const os::FileDescriptor& presence, os::FileDescriptor knocker)
      : memory_(presence, sizeof(ipc::Presence)), knocker_(std::move(knocker)) {}

  /// Packets have been published to it, and a fence has followed. Returns whether they may now wait
  /// for a progress thread that is queued behind the caller.
  bool alert(bool one_sided) {
    ipc::Presence& far = presence();
    const bool is_urgent =
        !(far.poller_asleep.is_up() && far.poller_asleep.wake()) && far.is_urgent(one_sided);
    // Even a poller that has just been woken may not poll again.
    const bool has_knocked = (is_urgent || far.thread_naps == 0) && knock();
    return one_sided && is_urgent && ipc::is_queued_behind_caller(has_knocked, far.thread_cpu);
  }

  /// Wakes whichever of its threads should go on.
  void wake() {
    if (!presence().poller_asleep.wake()) knock();
  }

  /// In a forked child.
  void leave_to_parent() { knocker_ = {}; }

 private:
  ipc::Presence& presence() const { return memory_.as<ipc::Presence>(); }
  bool knock() {
    if (!presence().thread_asleep.is_up()) return false;
    const std::uint32_t sleep = presence().thread_sleeps;
    return std::exchange(knocked_in_sleep_, sleep) != sleep && knocker_.send(bytes_of("!"));
  }

  os::Mapping memory_;
  PrivateSocket knocker_;
  std::uint32_t knocked_in_sleep_ = 0;
};

}  // namespace ibemu::provider
