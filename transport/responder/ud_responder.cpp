#include "transport/responder/ud_responder.h"

namespace ibemu::transport {

void UdResponder::handle_request(const wire::Packet& packet) {
  if (packet.deth.qkey != QKey{qp.attributes().qkey}) return qp.count_drop(DropReason::kBadQKey);
  if (packet.payload.size() > qp.mtu()) return qp.count_drop(DropReason::kOverMtu);

  // The first 40 bytes of every receive belong to the GRH, whether or not there is one.
  const std::size_t length = wire::Grh::kSize + packet.payload.size();
  ReceiveQueue& queue = *qp.receive_queue();
  if (queue.next_length().value_or(length) < length) {
    return qp.count_drop(DropReason::kReceiveTooSmall);
  }
  ReceiveWqe wqe;
  if (!queue.take(wqe)) return qp.count_drop(DropReason::kNoReceiveWqe);

  const bool placed = place(wqe, packet);
  const ibv_wc wc = placed ? receive_completion(qp, packet, wqe.wr_id, length)
                           : failed_completion(wqe.wr_id, IBV_WC_LOC_PROT_ERR, qp.number());
  qp.config().receive_cq->push({.wc = wc, .queue = &queue.slots()}, packet.bth.solicited);
  if (placed) return;
  qp.count_drop(DropReason::kAccessViolation);
  qp.fail();
}

bool UdResponder::place(const ReceiveWqe& wqe, const wire::Packet& packet) {
  const KeyTable& keys = qp.adapter().keys();
  const PdId pd = qp.receive_queue()->pd().id();
  if (packet.grh) {
    std::array<std::uint8_t, wire::Grh::kSize> grh;
    packet.grh->write(grh);
    if (!keys.scatter(pd, wqe.sges(), 0, grh)) return false;
  }
  return keys.scatter(pd, wqe.sges(), wire::Grh::kSize, packet.payload);
}

}  // namespace ibemu::transport
