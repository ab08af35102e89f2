#pragma once

#include <functional>
#include <map>

#include "wire/time.h"

namespace ibemu::fabric {

class Timer;

/// The queue of a fabric's running timers, which management agents and faults share. It must
/// outlive every Timer. It has no lock and no clock: Fabric::advance() calls run().
class Timers {
 public:
  /// Calls the actions of the timers that are due, earliest first, up to a fixed number of them.
  void run(Instant now);
  /// Returns when the first timer is due, or Instant::max() if none is running.
  Instant next_work() const { return queue_.empty() ? Instant::max() : queue_.begin()->first; }

 private:
  friend Timer;
  using Queue = std::multimap<Instant, Timer*>;
  Queue queue_;
};

/// A one-shot timer. Its action is called from Fabric::advance(), never from start(), and may
/// start, stop or destroy any timer, this one included. Destroying a timer stops it. It has no
/// lock: callers serialise it together with the fabric.
class Timer {
 public:
  using Action = std::function<void(Instant now)>;

  Timer(Timers& timers, Action action) : timers_(timers), action_(std::move(action)) {}
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer() { stop(); }

  /// Makes the timer fire at `when`, in place of any earlier time. A time in the past, such as
  /// Instant{}, means the next advance().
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
