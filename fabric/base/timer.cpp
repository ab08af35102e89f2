#include "fabric/base/timer.h"

namespace ibemu::fabric {

void Timers::run(Instant now) {
  constexpr unsigned kBudget = 256;
  for (unsigned fired = 0; fired < kBudget && !queue_.empty(); ++fired) {
    if (queue_.begin()->first > now) return;
    Timer& timer = *queue_.begin()->second;
    timer.stop();
    const Timer::Action action = timer.action_;
    action(now);
  }
}

void Timer::start(Instant when) {
  stop();
  place_ = timers_.queue_.emplace_hint(timers_.queue_.end(), when, this);
}

void Timer::stop() {
  if (place_) timers_.queue_.erase(*place_);
  place_.reset();
}

}  // namespace ibemu::fabric
