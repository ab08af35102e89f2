#include "transport/reports/audit.h"

#include <fmt/core.h>

#include "transport/reports/qp_reports.h"
#include "wire/chance.h"

namespace ibemu::transport {
namespace {

bool lends_a_buffer(const SendWqe& wqe) {
  return !wqe.kind.fetches() && wqe.sge_count != 0 && wqe.length <= kMaxMessageSize;
}

}  // namespace

// Send buffers.

std::optional<std::uint32_t> Audit::digest_of(const QueuePair& qp, SgeList list) const {
  std::array<std::uint8_t, std::size_t{16} * 1024> block;
  std::uint32_t digest = 0;
  for (std::uint64_t offset = 0, length = total_length(list); offset < length;
       offset += block.size()) {
    const MutableBytes part{block.data(), std::min<std::uint64_t>(block.size(), length - offset)};
    if (!adapter_.keys().gather(qp.config().pd->id(), list, offset, part)) return std::nullopt;
    digest = roll(
        digest, std::hash<std::string_view>{}({reinterpret_cast<char*>(part.data()), part.size()}));
  }
  return digest;
}

void Audit::note_posted(QueuePair& qp, SendWqe& wqe) {
  use_queue(qp, Queue::kSend);
  if (lends_a_buffer(wqe)) wqe.digest = digest_of(qp, wqe.sges()).value_or(0);
}

void Audit::note_ended(QueuePair& qp, const SendWqe& wqe) {
  if (!lends_a_buffer(wqe)) return;
  ended_.push_back({&qp, describe(wqe), {wqe.sges().begin(), wqe.sges().end()}, wqe.digest});
}

void Audit::check_buffers() {
  for (const EndedSend& send : std::exchange(ended_, {})) {
    if (digest_of(*send.qp, send.sges).value_or(send.digest) == send.digest) continue;
    report_misuse(
        *send.qp, "a send buffer was changed while in flight",
        fmt::format("the data of {} at {:#x} changed before a completion for it was polled, "
                    "and until then the adapter may read it",
                    send.request, send.sges.front().addr));
  }
}

// CQ sizes.

void Audit::use_queue(QueuePair& qp, Queue queue) {
  if (!usage_.at(&qp).used.insert(queue).second) return;
  const CompletionQueue* cq = count_queue(qp, queue, 1);
  Demand& demand = demands_.at(cq);
  if (demand.entries <= cq->capacity() || std::exchange(demand.reported, true)) return;
  report_misuse(qp, "a CQ is too small for its queues",
                fmt::format("it holds {} completions, but its work queues can hold {} requests; an "
                            "overrun would be fatal",
                            cq->capacity(), demand.entries));
}

void Audit::remove_queues(const QueuePair& qp) {
  for (const Queue queue : usage_.at(&qp).used) count_queue(qp, queue, -1);
  usage_.erase(&qp);
}

/// Returns the queue's CQ.
const CompletionQueue* Audit::count_queue(const QueuePair& qp, Queue queue, int sign) {
  const QpConfig& config = qp.config();
  const ibv_qp_cap& asked = usage_.at(&qp).asked;
  const CompletionQueue* cq = (queue == Queue::kSend ? config.send_cq : config.receive_cq).get();
  Demand& demand = demands_[cq];
  std::int64_t entries = queue == Queue::kSend ? asked.max_send_wr : asked.max_recv_wr;
  if (queue == Queue::kReceive && config.srq) {
    // An SRQ counts once on a CQ, however many QPs join the two.
    unsigned& users = demand.srq_users[config.srq.get()];
    const unsigned others = sign > 0 ? users++ : --users;
    entries = others == 0 ? config.srq->asked_capacity() : 0;
  }
  demand.entries += sign * entries;
  demand.queues += sign;
  if (demand.queues == 0) demands_.erase(cq);
  return cq;
}

}  // namespace ibemu::transport
