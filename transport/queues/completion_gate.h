#pragma once

#include <map>
#include <unordered_map>

#include "transport/base/timers.h"
#include "transport/queues/completion_queue.h"

namespace ibemu::transport {

/// Holds completions back on their way to their CQs, as a fault asks.
///
/// Only the completions of one work queue have an order (IBA vol. 1, 10.8.5), and that is kept.
class CompletionGate final : private Timer {
 public:
  struct Hold {
    Duration time{};
    bool may_be_overtaken = false;  ///< By the completions of other work queues.
  };

  class Policy {
   public:
    virtual ~Policy() = default;
    virtual Hold next_hold() = 0;
  };

  explicit CompletionGate(Adapter& adapter) : adapter_(adapter) {}

  /// With none, the gate is open.
  void set_policy(Policy* policy);
  bool is_open() const { return policy_ == nullptr; }

  void hold(CompletionQueue& cq, const Completion& completion, bool solicited);
  /// Before a work queue is emptied, and before an event that says that its completions are there.
  void release_all() { release(Instant::max()); }

 private:
  struct Held {
    CompletionQueue* cq;
    Completion completion;
    bool solicited;
  };

  void release(Instant until);
  void on_expiry() override;

  Adapter& adapter_;
  Policy* policy_ = nullptr;
  std::multimap<Instant, Held> held_;
  /// For each work queue that has some held: when the last of them is due.
  std::unordered_map<const Slots*, Instant> last_due_;
};

}  // namespace ibemu::transport
