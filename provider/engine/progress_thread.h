#pragma once

#include <optional>

#include "os/waiting/adaptive_wait.h"
#include "provider/process/background_thread.h"
#include "provider/process/private_socket.h"

namespace ibemu::provider {

class Engine;

/// Does what hardware does behind a program's back: serves one-sided requests, runs timers and
/// raises events. It sleeps while there is nothing to do, and keeps out of a poller's way.
class ProgressThread {
 public:
  /// The caller holds the engine's lock.
  explicit ProgressThread(Engine& engine);
  /// The caller must not hold the engine's lock.
  ~ProgressThread();

  /// With the engine locked: wakes the thread if it means to sleep past something that is due.
  void review();

  /// In a forked child, which must then neither use nor destroy this object.
  void leave_to_parent();

 private:
  void run();
  /// Returns whether it is time to sleep.
  bool work();
  bool plan_sleep(bool behind_poller);
  void sleep();

  Engine& engine_;
  PrivateSocket alarm_bell_;
  PrivateSocket alarm_button_;
  os::AdaptiveWait wait_;

  // Guarded by the engine's lock.
  bool asleep_ = false;
  Deadline wake_at_;
  bool awaits_room_ = false;
  bool stopping_ = false;

  std::optional<BackgroundThread> thread_;
};

}  // namespace ibemu::provider
