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

void Audit::add_queues(const QueuePair& qp, const ibv_qp_cap& asked) {
  count_queues(qp, asked_[&qp] = asked, 1);
}

void Audit::remove_queues(const QueuePair& qp) {
  count_queues(qp, asked_.extract(&qp).mapped(), -1);
}

void Audit::count_queues(const QueuePair& qp, const ibv_qp_cap& asked, int sign) {
  const auto count = [&](const CompletionQueue* cq, std::int64_t entries) {
    Demand& demand = demands_[cq];
    demand.entries += sign * entries;
    demand.queues += sign;
    if (demand.queues == 0) demands_.erase(cq);
  };
  const QpConfig& config = qp.config();
  if (config.send_cq) count(config.send_cq.get(), asked.max_send_wr);
  if (!config.receive_cq) return;
  if (!config.srq) return count(config.receive_cq.get(), asked.max_recv_wr);

  // An SRQ counts once on a CQ, however many QPs join the two.
  unsigned& users = demands_[config.receive_cq.get()].srq_users[config.srq.get()];
  const unsigned others = sign > 0 ? users++ : --users;
  count(config.receive_cq.get(), others == 0 ? config.srq->asked_capacity() : 0);
}

void Audit::check_cqs(QueuePair& qp) {
  for (const CompletionQueue* cq : {qp.config().send_cq.get(), qp.config().receive_cq.get()}) {
    if (!cq) continue;
    Demand& demand = demands_.at(cq);
    if (demand.entries <= cq->capacity() || std::exchange(demand.reported, true)) continue;
    report_misuse(
        qp, "a CQ is too small for its queues",
        fmt::format("it holds {} completions, but its work queues can hold {} requests; an "
                    "overrun would be fatal",
                    cq->capacity(), demand.entries));
  }
}

}  // namespace ibemu::transport
