#include "transport/services/completion_gate.h"

#include <algorithm>
#include <utility>

namespace ibemu::transport {

void CompletionGate::set_policy(Policy* policy) {
  policy_ = policy;
  if (is_open()) release_all();
}

void CompletionGate::hold(const void* work_queue, std::function<void()> deliver) {
  const Hold hold = policy_->next_hold();
  Instant& due = last_due_[work_queue];
  due = std::max(due, timers_.now() + hold.time);
  if (!hold.may_be_overtaken && !held_.empty()) due = std::max(due, held_.rbegin()->first);
  held_.emplace(due, Held{work_queue, std::move(deliver)});
  timers_.start(*this, held_.begin()->first);
}

void CompletionGate::release(Instant until) {
  while (!held_.empty() && held_.begin()->first <= until) {
    const auto entry = held_.extract(held_.begin());
    const Held& held = entry.mapped();
    const auto last = last_due_.find(held.work_queue);
    if (last != last_due_.end() && last->second == entry.key()) last_due_.erase(last);
    held.deliver();
  }
}

void CompletionGate::on_expiry() {
  release(timers_.now());
  if (!held_.empty()) timers_.start(*this, held_.begin()->first);
}

}  // namespace ibemu::transport
