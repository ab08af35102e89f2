#include "transport/queues/completion_gate.h"

#include "transport/adapter.h"

namespace ibemu::transport {

void CompletionGate::set_policy(Policy* policy) {
  policy_ = policy;
  if (is_open()) release_all();
}

void CompletionGate::hold(CompletionQueue& cq, const Completion& completion, bool solicited) {
  const Hold hold = policy_->next_hold();
  Instant& due = last_due_[completion.queue];
  due = std::max(due, adapter_.now() + hold.time);
  if (!hold.may_be_overtaken && !held_.empty()) due = std::max(due, held_.rbegin()->first);
  held_.emplace(due, Held{&cq, completion, solicited});
  adapter_.timers().start(*this, held_.begin()->first);
}

void CompletionGate::release(Instant until) {
  while (!held_.empty() && held_.begin()->first <= until) {
    const auto entry = held_.extract(held_.begin());
    const Held& held = entry.mapped();
    const auto last = last_due_.find(held.completion.queue);
    if (last != last_due_.end() && last->second == entry.key()) last_due_.erase(last);
    held.cq->add(held.completion, held.solicited);
  }
}

void CompletionGate::on_expiry() {
  release(adapter_.now());
  if (!held_.empty()) adapter_.timers().start(*this, held_.begin()->first);
}

}  // namespace ibemu::transport
