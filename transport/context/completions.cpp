// How a QP's work requests are completed and flushed.
#include <cstddef>
#include <utility>

#include "transport/context/qp_context.h"
#include "transport/context/qp_reports.h"

namespace ibemu::transport {
namespace {

[[gnu::cold]] void audit_ended(SendBufferAudit& audit, const QpContext& qp, const SendWqe& wqe) {
  if (!wqe.reads_buffers()) return;
  audit.note_ended({ends_of(qp),
                    wqe.opcode,
                    wqe.wr_id,
                    qp.config().pd->id(),
                    {wqe.sges().begin(), wqe.sges().end()},
                    wqe.digest});
}

}  // namespace

ReceiveQueue* QpContext::receive_queue() {
  return receive_queue_ ? &*receive_queue_ : config_.srq.get();
}

void QpContext::complete_receive(const ibv_wc& wc, bool solicited) {
  config_.receive_cq->push(
      {.wc = wc, .queue = &receive_queue()->slots(), .chain = &receive_completions_}, solicited);
}

void QpContext::complete_send() {
  if (SendBufferAudit* audit = adapter_.audit()) audit_ended(*audit, *this, send_queue_->front());
  send_queue_->complete(number_, IBV_WC_SUCCESS);
  check_drained();
  update_queue_lengths();
}

void QpContext::fail_send(ibv_wc_status status, const SendError& error) {
  const QpError reported = report_failed_send(*this, status, error);
  send_queue_->complete(number_, status);
  if (service() == wire::Service::kRc || service() == wire::Service::kXrc) {
    return enter_error(std::nullopt, reported);
  }
  // The two halves of an unreliable QP do not depend on each other, so it goes on receiving.
  attributes_.qp_state = IBV_QPS_SQE;
  attributes_.sq_draining = 0;
  first_error_ = reported;
  flush_sends();
  show();
}

void QpContext::flush() {
  attributes_.sq_draining = 0;
  std::size_t requests = send_queue_ ? send_queue_->flush(number_) : 0;
  if (requester_) requester_->on_flush();
  if (responder_ && responder_->flush()) ++requests;
  if (receive_queue_) requests += flush_receive_queue();
  report_flush(*this, requests, first_error_);
  show();
  if (!config_.srq && !config_.xrc_domain) return;
  adapter_.completion_gate().release_all();
  listener_.on_async_event(IBV_EVENT_QP_LAST_WQE_REACHED);
}

void QpContext::flush_sends() { report_flush(*this, send_queue_->flush(number_), first_error_); }

void QpContext::flush_receives() { report_flush(*this, flush_receive_queue(), first_error_); }

std::size_t QpContext::flush_receive_queue() {
  const std::size_t count = receive_queue_->size();
  for (ReceiveWqe wqe; receive_queue_->take(wqe);) {
    complete_receive(failed_completion(wqe.wr_id, IBV_WC_WR_FLUSH_ERR, number_));
  }
  return count;
}

void QpContext::check_drained() {
  if (attributes_.sq_draining == 0 || (requester_ && !requester_->is_drained())) return;
  attributes_.sq_draining = 0;
  adapter_.completion_gate().release_all();
  if (attributes_.en_sqd_async_notify != 0) listener_.on_async_event(IBV_EVENT_SQ_DRAINED);
}

}  // namespace ibemu::transport
