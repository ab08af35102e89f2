#pragma once

namespace ibemu::ipc {

/// The threads of another process that the caller must now wake. The policy that returns this has
/// already done its part in the process's Presence, so only the system calls are left.
struct [[nodiscard]] Wakeups {
  bool poller = false;           ///< The caller must call Presence::poller_asleep.wake_one().
  bool progress_thread = false;  ///< The caller must ring the process's doorbell.
};

}  // namespace ibemu::ipc
