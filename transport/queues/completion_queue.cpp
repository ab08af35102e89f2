#include "transport/queues/completion_queue.h"

#include <cstring>
#include <utility>

#include "transport/limits.h"
#include "transport/refusal.h"
#include "transport/reports/audit.h"

namespace ibemu::transport {
namespace {

/// One less than a power of two, as a ConnectX rounds it.
std::uint32_t capacity_for(std::int64_t asked) {
  require_supported(asked >= 1 && std::cmp_less_equal(asked, kMaxCompletions),
                    "cqe must be from 1 to max_cqe");
  return std::bit_ceil(static_cast<std::uint32_t>(asked) + 1) - 1;
}

}  // namespace

ibv_wc failed_completion(std::uint64_t wr_id, ibv_wc_status status, Qpn qp) {
  ibv_wc wc;
  std::memset(&wc, 0x5A, sizeof wc);
  wc.opcode = static_cast<ibv_wc_opcode>(0x5A);  // In the enumeration's range, but no opcode.
  wc.wr_id = wr_id;
  wc.status = status;
  wc.qp_num = qp.value;
  wc.vendor_err = 0;
  return wc;
}

CompletionQueue::CompletionQueue(Adapter& adapter, Listener& listener, std::int64_t min_capacity,
                                 OnOverrun on_overrun)
    : adapter_(adapter),
      listener_(listener),
      capacity_(capacity_for(min_capacity)),
      entries_(capacity_),
      on_overrun_(on_overrun) {}

void CompletionQueue::resize(std::int64_t min_capacity) {
  const std::uint32_t capacity = capacity_for(min_capacity);
  require_supported(std::cmp_greater_equal(min_capacity, size()),
                    "the CQ holds more completions than its new size");
  EntryRing<Completion> entries{capacity};
  for (; !entries_.empty(); entries_.pop()) entries.push(entries_.front());
  entries_ = std::move(entries);
  capacity_ = capacity;
}

void CompletionQueue::push(const Completion& completion, bool solicited) {
  CompletionGate& gate = adapter_.completion_gate();
  gate.is_open() ? add(completion, solicited) : gate.hold(*this, completion, solicited);
}

void CompletionQueue::add(Completion completion, bool solicited) {
  if (size() == capacity_ && on_overrun_ == OnOverrun::kOverwrite) poll();
  if (size() == capacity_ || has_overrun_) return overrun();
  completion.time = adapter_.now();
  entries_.push(completion);
  adapter_.note_completion(tag_);

  const bool urgent = solicited || completion.wc.status != IBV_WC_SUCCESS;
  if (arming_ == Arming::kAny || (arming_ == Arming::kSolicited && urgent)) {
    arming_ = Arming::kNone;
    listener_.on_completion_event();
  }
}

void CompletionQueue::overrun() {
  adapter_.note_cq_overrun();
  if (std::exchange(has_overrun_, true)) return;
  adapter_.report({{.kind = Incident::Kind::kEvent},
                   "IBV_EVENT_CQ_ERR",
                   "a completion came for a full CQ of " + std::to_string(capacity_) +
                       " entries; poll sooner, or make it larger"});
  listener_.on_async_event(IBV_EVENT_CQ_ERR);
}

std::optional<Completion> CompletionQueue::poll() {
  if (entries_.empty()) return std::nullopt;
  if (Audit* audit = adapter_.audit()) audit->check_buffers();
  const Completion completion = entries_.front();
  entries_.pop();
  completion.queue->taken -= completion.slots;
  return completion;
}

void CompletionQueue::purge(const Slots& queue, std::optional<Qpn> qp) {
  if (queue.taken == 0) return;
  adapter_.completion_gate().release_all();
  for (std::size_t left = size(); left > 0; --left) {
    const Completion entry = entries_.front();
    if (entry.queue == &queue && (!qp || entry.wc.qp_num == qp->value)) {
      poll();
    } else {
      entries_.pop();
      entries_.push(entry);
    }
  }
}

}  // namespace ibemu::transport
