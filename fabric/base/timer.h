#pragma once

#include <functional>
#include <map>

#include "wire/time.h"

namespace ibemu::fabric {

class Timer;

/// The running timers of all management agents and faults. It must outlive them.
class Timers {
 public:
  /// Fires a bounded number of those that are due.
  void run(Instant now);
  /// When the first is due, or Instant::max().
  Instant next_work() const { return queue_.empty() ? Instant::max() : queue_.begin()->first; }

 private:
  friend Timer;
  using Queue = std::multimap<Instant, Timer*>;
  Queue queue_;
};

/// Fires once for each start(), from Fabric::advance(). Its action may restart or destroy it.
class Timer {
 public:
  using Action = std::function<void(Instant now)>;

  Timer(Timers& timers, Action action) : timers_(timers), action_(std::move(action)) {}
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer() { stop(); }

  /// Replaces any earlier start.
  void start(Instant when);
  void stop();
  bool is_running() const { return place_.has_value(); }

 private:
  friend Timers;
  Timers& timers_;
  Action action_;
  std::optional<Timers::Queue::iterator> place_;
};

}  // namespace ibemu::fabric
