// A QP's work requests: how they are posted, completed and flushed.
#include "transport/base/refusal.h"
#include "transport/qp/queue_pair.h"
#include "transport/reports/audit.h"
#include "transport/reports/qp_reports.h"
#include "transport/requester/requester.h"
#include "transport/responder/responder.h"

namespace ibemu::transport {

// Posting.

void QueuePair::check_send(const SendRequest& request, SgeList list, std::size_t ahead) const {
  require(send_queue_.has_value(), EINVAL, "an XRC target has no send queue");
  require(state() >= IBV_QPS_RTS, EINVAL, "sends can be posted only from RTS on");
  require(config_.type != IBV_QPT_UD || std::holds_alternative<DatagramAddress>(request.target),
          EINVAL, "a UD request needs an address");
  send_queue_->check(request, list, ahead);
}

void QueuePair::post_send(const SendRequest& request, SgeList list) {
  check_send(request, list);
  SendWqe& wqe = send_queue_->post(request, list);
  if (state() == IBV_QPS_ERR || state() == IBV_QPS_SQE) {
    return report_flush(*this, send_queue_->flush(number_), first_error_);
  }
  if (Audit* audit = adapter_.audit()) audit->note_posted(*this, wqe);
  requester_->wake();
  show_queues();
}

void QueuePair::post_receive(std::uint64_t wr_id, SgeList list) {
  require(receive_queue_.has_value(), EINVAL, "the QP has no receive queue of its own");
  require(state() != IBV_QPS_RESET, EINVAL, "receives can be posted only from INIT on");
  receive_queue_->post(wr_id, list);
  if (Audit* audit = adapter_.audit()) audit->use_queue(*this, Audit::Queue::kReceive);
  if (state() == IBV_QPS_ERR) report_flush(*this, flush_receives(), first_error_);
  show_queues();
}

ReceiveQueue* QueuePair::receive_queue() {
  return receive_queue_ ? &*receive_queue_ : config_.srq.get();
}

// Ending.

void QueuePair::complete_receive(const ibv_wc& wc, bool solicited) {
  config_.receive_cq->push(
      {.wc = wc, .queue = &receive_queue()->slots(), .chain = &receive_completions_}, solicited);
}

void QueuePair::complete_send() {
  if (Audit* audit = adapter_.audit()) audit->note_ended(*this, send_queue_->front());
  send_queue_->complete(number_, IBV_WC_SUCCESS);
  note_send_progress();
  show_queues();
}

void QueuePair::fail_send(ibv_wc_status status, const SendFault& fault) {
  std::string error = report_failed_send(*this, status, fault);
  send_queue_->complete(number_, status);
  if (service() == wire::Service::kRc || service() == wire::Service::kXrc) {
    return enter_error(std::nullopt, std::move(error));
  }
  // The two halves of an unreliable QP do not depend on each other, so it goes on receiving.
  attributes_.qp_state = IBV_QPS_SQE;
  attributes_.sq_draining = 0;
  first_error_ = std::move(error);
  report_flush(*this, send_queue_->flush(number_), first_error_);
  show();
}

void QueuePair::flush() {
  attributes_.sq_draining = 0;
  std::size_t requests = send_queue_ ? send_queue_->flush(number_) : 0;
  if (requester_) requester_->on_flush();
  if (responder_ && responder_->flush()) ++requests;
  if (receive_queue_) requests += flush_receives();
  report_flush(*this, requests, first_error_);
  show();
  if (!config_.srq && !config_.xrc_domain) return;
  adapter_.completion_gate().release_all();
  listener_.on_async_event(IBV_EVENT_QP_LAST_WQE_REACHED);
}

std::size_t QueuePair::flush_receives() {
  const std::size_t count = receive_queue_->size();
  for (ReceiveWqe wqe; receive_queue_->take(wqe);) {
    complete_receive(failed_completion(wqe.wr_id, IBV_WC_WR_FLUSH_ERR, number_));
  }
  return count;
}

void QueuePair::note_send_progress() {
  if (attributes_.sq_draining == 0 || (requester_ && !requester_->is_drained())) return;
  attributes_.sq_draining = 0;
  adapter_.completion_gate().release_all();
  if (attributes_.en_sqd_async_notify != 0) listener_.on_async_event(IBV_EVENT_SQ_DRAINED);
}

}  // namespace ibemu::transport
