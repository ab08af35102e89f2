#include "tests/waking/scheduler.h"

#include <algorithm>
#include <array>

namespace ibemu::waking {

Scheduler::Scheduler(sim::Random& random)
    : random_(random), preemption_rate_(random.pick(std::array{0.002, 0.02, 0.2})) {}

void Scheduler::spawn(int process, Task task) {
  threads_.push_back({.process = process, .task = std::move(task), .due = now_ + step_time()});
}

void Scheduler::kill(int process) {
  threads_.remove_if([&](const Thread& thread) { return thread.process == process; });
}

Duration Scheduler::step_time() {
  return Duration{random_.chance(preemption_rate_) ? random_.between(1'000, 150'000)
                                                   : random_.between(20, 120)};
}

Scheduler::Pause Scheduler::be_busy_for(Duration time) {
  running_->due = now_ + time;
  return {{}, &running_->resume_at};
}

Scheduler::Pause Scheduler::block(std::function<bool()> is_woken, Deadline limit) {
  running_->is_woken = std::move(is_woken);
  running_->due = limit;
  return {{}, &running_->resume_at};
}

Scheduler::Thread* Scheduler::next_due() {
  Thread* next = nullptr;
  for (Thread& thread : threads_) {
    if (thread.due && (!next || thread.due < next->due)) next = &thread;
  }
  return next;
}

std::optional<int> Scheduler::run_step() {
  while (true) {
    bool is_any_runnable = false;
    for (Thread& thread : threads_) {
      if (thread.is_woken && (thread.is_woken() || (thread.due && *thread.due <= now_))) {
        thread.is_woken = nullptr;
        thread.due = now_ + step_time();
      }
      is_any_runnable |= !thread.is_woken;
    }
    if (!is_any_runnable) return std::nullopt;
    running_ = next_due();
    now_ = running_->due.value();
    if (!running_->is_woken) break;
  }
  const int process = running_->process;
  running_->resume_at.resume();
  threads_.remove_if([](const Thread& thread) { return thread.task.handle().done(); });
  return process;
}

bool Scheduler::skip_to_next_limit() {
  const Thread* next = next_due();
  if (next) now_ = next->due.value();
  return next != nullptr;
}

}  // namespace ibemu::waking
