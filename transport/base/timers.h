#pragma once

#include <boost/intrusive/set.hpp>

#include "wire/time.h"

namespace ibemu::transport {

/// A base class for an object that has a deadline. TimerQueue::start() starts it, and destroying it
/// stops it.
class Timer : public boost::intrusive::set_base_hook<
                  boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
 public:
  virtual ~Timer() = default;

  bool is_running() const { return deadline_.has_value(); }
  void stop() { deadline_.reset(); }

 private:
  friend class TimerQueue;
  friend bool operator<(const Timer& a, const Timer& b) { return a.sort_key_ < b.sort_key_; }

  /// TimerQueue::expire() calls this after it has stopped the timer. It may start or stop any
  /// timer.
  virtual void on_expiry() = 0;

  Deadline deadline_;
  Instant sort_key_;  ///< This is the deadline, or an earlier one that the timer had.
};

/// An adapter's time and its timers. It reads no clock and takes no lock: its owner sets the time,
/// and serialises access.
///
/// Every ACK stops or postpones a timer, and few ever expire. So neither moves the timer in the
/// queue: it stays sorted under its old deadline, and is looked at again then.
class TimerQueue {
 public:
  Instant now() const { return now_; }
  /// `now` must never decrease.
  void set_time(Instant now) { now_ = now; }

  /// Replaces the timer's deadline, if it has one.
  void start(Timer& timer, Instant deadline) {
    timer.deadline_ = deadline;
    if (timer.is_linked() && timer.sort_key_ <= deadline) return;
    timer.unlink();
    timer.sort_key_ = deadline;
    timers_.insert(timer);
  }

  /// Returns when expire() should next be called. No timer expires before that, and perhaps none
  /// does then.
  Deadline deadline() const { return timers_.empty() ? Deadline{} : timers_.begin()->sort_key_; }

  bool has_deadline_before(Instant time) const {
    return !timers_.empty() && timers_.begin()->sort_key_ < time;
  }

  /// Runs the timers that are due, up to a limit. If some are left, deadline() is in the past.
  void expire() {
    for (unsigned budget = kMostInOneCall;
         budget > 0 && !timers_.empty() && timers_.begin()->sort_key_ <= now_; --budget) {
      Timer& timer = *timers_.begin();
      timer.unlink();
      if (timer.deadline_ > now_) {
        start(timer, *timer.deadline_);
      } else if (timer.is_running()) {
        timer.stop();
        timer.on_expiry();
      }
    }
  }

 private:
  static constexpr unsigned kMostInOneCall = 32;

  Instant now_;
  boost::intrusive::multiset<Timer, boost::intrusive::constant_time_size<false>> timers_;
};

}  // namespace ibemu::transport
