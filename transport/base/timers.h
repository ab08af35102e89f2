#pragma once

#include <boost/intrusive/set.hpp>

#include "wire/time.h"

namespace ibemu::transport {

class Timer : public boost::intrusive::set_base_hook<
                  boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
 public:
  virtual ~Timer() = default;

  bool is_running() const { return deadline_.has_value(); }
  void stop() { deadline_.reset(); }

 private:
  friend class TimerQueue;
  friend bool operator<(const Timer& a, const Timer& b) { return a.filed_under_ < b.filed_under_; }

  virtual void on_expiry() = 0;

  Deadline deadline_;
  Instant filed_under_;
};

/// Every ACK stops or postpones a timer, and few ever expire. So neither moves it in the queue: it
/// stays filed under its old time, and is looked at again then.
class TimerQueue {
 public:
  void start(Timer& timer, Instant deadline) {
    timer.deadline_ = deadline;
    if (timer.is_linked() && timer.filed_under_ <= deadline) return;
    timer.unlink();
    timer.filed_under_ = deadline;
    timers_.insert(timer);
  }

  /// No timer expires before this.
  Deadline deadline() const { return timers_.empty() ? Deadline{} : timers_.begin()->filed_under_; }

  bool has_deadline_before(Instant time) const {
    return !timers_.empty() && timers_.begin()->filed_under_ < time;
  }

  void expire(Instant now) {
    for (unsigned budget = kMostInOneCall;
         budget > 0 && !timers_.empty() && timers_.begin()->filed_under_ <= now; --budget) {
      Timer& timer = *timers_.begin();
      timer.unlink();
      if (timer.deadline_ > now) {
        start(timer, *timer.deadline_);
      } else if (timer.is_running()) {
        timer.stop();
        timer.on_expiry();
      }
    }
  }

 private:
  static constexpr unsigned kMostInOneCall = 32;

  boost::intrusive::multiset<Timer, boost::intrusive::constant_time_size<false>> timers_;
};

}  // namespace ibemu::transport
