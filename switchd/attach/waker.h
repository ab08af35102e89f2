#pragma once

#include "ipc/attachment/presence.h"
#include "ipc/rings/wakeup.h"
#include "switchd/attach/inboxes.h"

namespace ibemu::switchd {

/// Decides which thread of a process the daemon wakes for what it has put into the inboxes, and
/// when. A program that polls gets a moment to find its packets before the progress thread is
/// woken.
///
/// It makes no call that blocks, and is used on the daemon's one thread.
class Waker {
 public:
  Waker(ipc::Presence& presence, ipc::Doorbell& doorbell, Inboxes& inboxes)
      : presence_(presence), doorbell_(doorbell), inboxes_(inboxes) {}

  /// Records that something has been written into an inbox. `is_one_sided` says that the program
  /// may have no reason to poll for it.
  void note_arrival(bool is_one_sided) {
    has_arrivals_ = true;
    has_one_sided_arrival_ |= is_one_sided;
  }
  /// Wakes whichever thread should take what has arrived. Call it after each turn of forwarding.
  void notify(Instant now);
  /// Wakes a thread that has asked to hear of room in a ring to the daemon.
  void notify_of_room();
  /// Wakes the progress thread for anything unread, since notify() is not called during a sleep.
  void prepare_to_sleep();

 private:
  void start_grace(Instant now);
  void wake_progress_thread();

  ipc::Presence& presence_;
  ipc::Doorbell& doorbell_;
  Inboxes& inboxes_;
  bool has_arrivals_ = false;
  bool has_one_sided_arrival_ = false;
  Deadline grace_ends_;  ///< Until then, a polling thread may take the packets itself.
};

}  // namespace ibemu::switchd
