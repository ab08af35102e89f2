#pragma once

#include <functional>
#include <memory>

#include "wire/time.h"

namespace ibemu::switchd {

/// The little of Asio that the daemon needs. Callbacks run only inside poll() and sleep().
class EventLoop {
 public:
  using Callback = std::function<void()>;

  /// `on_stop` is called for SIGINT and SIGTERM.
  explicit EventLoop(Callback on_stop);
  ~EventLoop();

  /// Runs a bounded number of the callbacks that are ready.
  /// Returns whether any callback has run.
  bool poll();
  /// Blocks until a callback has run or the deadline has come.
  void sleep(Deadline deadline);

 private:
  friend class Watch;
  struct State;
  std::unique_ptr<State> state_;
};

/// Watches a descriptor that outlives it. A callback may destroy the watch.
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
