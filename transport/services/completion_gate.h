#pragma once

#include <functional>
#include <map>
#include <unordered_map>

#include "transport/base/timers.h"
#include "wire/time.h"

namespace ibemu::transport {

/// Delays completions on their way to their CQs, as an injected fault asks. It takes no lock:
/// callers serialise access to an adapter and all its objects.
///
/// Only the completions of one work queue have an order (IBA vol. 1, 10.8.5), and that is kept.
class CompletionGate final : private Timer {
 public:
  struct Hold {
    Duration time{};
    bool may_be_overtaken = false;  ///< Completions of other work queues may pass this one.
  };

  class Policy {
   public:
    virtual ~Policy() = default;
    /// Is called once for each completion. It must not call back into the adapter.
    virtual Hold next_hold() = 0;
  };

  explicit CompletionGate(TimerQueue& timers) : timers_(timers) {}

  /// A null policy opens the gate, which delivers all that it holds.
  void set_policy(Policy* policy);
  /// While the gate is open, completions go straight to their CQs.
  bool is_open() const { return policy_ == nullptr; }

  /// Calls `deliver` when the policy's delay has passed, from a timer or from release_all().
  /// `work_queue` only identifies the completion's queue. The gate must not be open.
  void hold(const void* work_queue, std::function<void()> deliver);
  /// Must be called before a work queue is emptied, and before an event that tells the program that
  /// a queue's completions are in the CQ.
  void release_all() { release(Instant::max()); }

 private:
  struct Held {
    const void* work_queue;
    std::function<void()> deliver;
  };

  void release(Instant until);
  void on_expiry() override;

  TimerQueue& timers_;
  Policy* policy_ = nullptr;
  std::multimap<Instant, Held> held_;
  /// This says when the last held completion of each work queue is due.
  std::unordered_map<const void*, Instant> last_due_;
};

}  // namespace ibemu::transport
