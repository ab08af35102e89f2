#pragma once

#include "provider/engine/poll_wait.h"
#include "provider/verbs/domains.h"
#include "provider/verbs/event_account.h"
#include "transport/queues/completion_queue.h"

namespace ibemu::provider {

/// Every CQ has the extended form, which begins with the fields of ibv_cq.
class Cq final : public ibv_cq_ex, public Object, private transport::Listener {
 public:
  Cq(Context& owner, const ibv_cq_init_attr_ex& attributes);

  static Cq& of(ibv_cq* cq) { return *static_cast<Cq*>(reinterpret_cast<ibv_cq_ex*>(cq)); }
  /// Of a pointer, perhaps null, that the program gives to a verb on `owner`.
  static Cq* of(const Context& owner, ibv_cq* cq);

  transport::CompletionQueue& queue() { return *queue_; }

  /// Returns how many completions it has put in `out`, or a negative errno.
  template <typename Entry>
  int poll(std::span<Entry> out);
  void arm(transport::CompletionQueue::Arming arming);
  void resize(int min_capacity);
  void after_event();

  bool is_busy() const override { return queue_->in_use(); }
  void retire() override;
  void await_acknowledgements() override;

  /// From ibv_start_poll() to ibv_end_poll(), one thread has the CQ and reads `current`.
  OwnedMutex poll_mutex;
  transport::Completion current;

 private:
  /// One try at poll(), under the engine's lock. It gives nothing if the adapter is idle.
  template <typename Entry>
  std::optional<int> look(std::span<Entry> out);

  void on_async_event(ibv_event_type type) override { async_events_.post(type); }
  void on_completion_event() override;

  Context& owner_;
  Use<Pd> parent_domain_;
  EventAccount completion_events_;
  EventAccount async_events_;
  std::optional<transport::CompletionQueue> queue_;
  EmptyPollMark empty_polls_;
};

}  // namespace ibemu::provider
