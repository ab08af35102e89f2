#include "transport/requester/unreliable_requester.h"

namespace ibemu::transport {

std::optional<Egress> UnreliableRequester::next_egress() const {
  if (queue.empty() || (qp.state() != IBV_QPS_RTS && !in_message_)) return std::nullopt;
  return qp.egress(path_of(queue.front()));
}

std::size_t UnreliableRequester::transmit(MutableBytes slot) {
  SendWqe& wqe = queue.front();
  if (!std::exchange(in_message_, true)) start(wqe);
  if (wqe.local_error != IBV_WC_SUCCESS) {
    finish(wqe.local_error);
    return 0;
  }
  if (wqe.kind.is_local()) {
    finish(execute_locally(wqe));
    return 0;
  }
  const std::size_t size = build_packet(slot, wqe, /*ack_request=*/false);
  if (size != 0 && ++next == wqe.end) finish(IBV_WC_SUCCESS);
  return size;
}

void UnreliableRequester::finish(ibv_wc_status status) {
  in_message_ = false;
  if (status != IBV_WC_SUCCESS) return qp.fail_send(status);
  queue.complete(qp.number(), status);
  qp.note_send_progress();
}

}  // namespace ibemu::transport
