#pragma once

#include <functional>
#include <memory>

#include "wire/time.h"

namespace ibemu::switchd {

/// Waits for descriptors, signals and a deadline. It is the daemon's only use of Asio. Callbacks
/// run only inside poll() and sleep(), on the daemon's one thread, and so never during forwarding.
class EventLoop {
 public:
  using Callback = std::function<void()>;

  EventLoop();
  ~EventLoop();

  /// Calls back once, for SIGINT or SIGTERM. Neither ends the process while the loop exists.
  void on_signal(Callback callback);

  /// Runs a bounded number of the callbacks that are ready. Returns whether any has run.
  bool poll();
  /// Blocks until a callback has run or the deadline has come.
  void sleep(Deadline deadline);

 private:
  friend class Watch;
  struct State;
  std::unique_ptr<State> state_;
};

/// Has the event loop call back when a descriptor is ready. The descriptor must outlive the watch.
/// A callback may destroy the watch, and none is made after that. It is used on the daemon's one
/// thread.
class Watch {
 public:
  Watch(EventLoop& loop, int fd);
  Watch(const Watch&) = delete;
  ~Watch();

  /// Calls back for as long as there is input or a hang-up, until the callback returns false.
  void while_readable(std::function<bool()> callback);
  /// Calls back once.
  void when_writable(EventLoop::Callback callback);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace ibemu::switchd
