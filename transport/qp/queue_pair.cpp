// A QP's life: its creation, its states, and its place in the adapter.
#include "transport/qp/queue_pair.h"

#include <algorithm>

#include "transport/base/refusal.h"
#include "transport/qp/transitions.h"
#include "transport/reports/audit.h"
#include "transport/reports/qp_reports.h"
#include "transport/requester/reliable_requester.h"
#include "transport/requester/unreliable_requester.h"
#include "transport/responder/rc_responder.h"
#include "transport/responder/uc_responder.h"
#include "transport/responder/ud_responder.h"

namespace ibemu::transport {
namespace {

std::unique_ptr<Responder> make_responder(QueuePair& qp) {
  if (qp.config().type == IBV_QPT_XRC_SEND) return nullptr;
  if (qp.config().type == IBV_QPT_UD) return std::make_unique<UdResponder>(qp);
  if (qp.config().type == IBV_QPT_UC) return std::make_unique<UcResponder>(qp);
  return std::make_unique<RcResponder>(qp);
}

std::unique_ptr<Requester> make_requester(QueuePair& qp) {
  const ibv_qp_type type = qp.config().type;
  if (!sends(type)) return nullptr;
  if (type == IBV_QPT_UD || type == IBV_QPT_UC) return std::make_unique<UnreliableRequester>(qp);
  return std::make_unique<ReliableRequester>(qp);
}

}  // namespace

QueuePair::QueuePair(Adapter& adapter, Listener& listener, const QpConfig& config)
    : adapter_(adapter), listener_(listener), config_(granted(config)) {
  const ibv_qp_cap& capacity = config_.capacity;
  if (sends(config_.type)) send_queue_.emplace(*config_.send_cq, capacity, config_.signal_all);
  if (receives(config_.type) && !config_.srq) {
    receive_queue_.emplace(*config_.pd, capacity.max_recv_wr, capacity.max_recv_sge);
  }
  const Directory::Listing listing = adapter.directory().add(*this);
  number_ = listing.number;
  row_ = listing.row;
  for_each_cq(&CompletionQueue::add_user);
  show();
  if (Audit* audit = adapter_.audit()) audit->add_queues(*this, config.capacity);
}

QueuePair::~QueuePair() {
  for (const Directory::Group& group : groups_) adapter_.directory().detach(group, *this);
  reset();
  if (Audit* audit = adapter_.audit()) audit->remove_queues(*this);
  if (!row_) return;
  for_each_cq(&CompletionQueue::remove_user);
  adapter_.directory().remove({number_, *row_});
}

void QueuePair::for_each_cq(void (CompletionQueue::*change)(Qpn)) const {
  for (CompletionQueue* cq : {config_.send_cq.get(), config_.receive_cq.get()}) {
    if (cq != nullptr) (cq->*change)(number_);
  }
}

// States.

void QueuePair::modify(const ibv_qp_attr& change, unsigned mask) {
  require(row_.has_value(), EPERM, "the QP is the parent process's");
  const ibv_qp_attr next = modified(adapter_, config_.type, attributes_, change, mask);
  require(attributes_.sq_draining == 0 || next.qp_state == IBV_QPS_RESET ||
              next.qp_state == IBV_QPS_ERR,
          EINVAL, "the send queue is still draining");
  const ibv_qp_attr previous = std::exchange(attributes_, next);
  note_path_change();
  if (previous.path_mig_state == IBV_MIG_ARMED && next.path_mig_state == IBV_MIG_MIGRATED) {
    take_alternate_path();
  }
  if (state() != previous.qp_state) enter(previous.qp_state);
  show();
}

void QueuePair::enter(ibv_qp_state previous) {
  switch (state()) {
    case IBV_QPS_RESET:
      return reset();
    case IBV_QPS_RTR:
      responder_ = make_responder(*this);
      if (adapter_.audit() && config_.srq)
        adapter_.audit()->use_queue(*this, Audit::Queue::kReceive);
      return;
    case IBV_QPS_RTS:
      if (previous == IBV_QPS_RTR) requester_ = make_requester(*this);
      attributes_.en_sqd_async_notify = 0;
      first_error_.clear();
      if (requester_) requester_->wake();
      return;
    case IBV_QPS_SQD:
      attributes_.sq_draining = 1;
      return note_send_progress();
    case IBV_QPS_ERR:
      return flush();
    default:
      return;
  }
}

/// As on hardware, completions that have not been polled go too.
void QueuePair::reset() {
  if (Audit* audit = adapter_.audit()) audit->check_buffers();
  requester_.reset();
  if (responder_ && row_) responder_->retire();
  responder_.reset();
  if (send_queue_) send_queue_->clear();
  if (ReceiveQueue* queue = receive_queue())
    config_.receive_cq->purge(queue->slots(), receive_completions_);
  if (receive_queue_) receive_queue_->clear();
  attributes_ = {};
  first_error_.clear();
  heard_from_peer_ = false;
}

ibv_qp_attr QueuePair::query() const {
  ibv_qp_attr now = attributes_;
  now.cur_qp_state = now.qp_state;
  now.cap = config_.capacity;
  if (config_.type == IBV_QPT_UD) now.path_mtu = IBV_MTU_4096;
  if (requester_) now.sq_psn = requester_->next_psn().value();
  if (responder_) now.rq_psn = responder_->expected_psn().value();
  return now;
}

bool QueuePair::fail(std::string_view cause) {
  if (!can_fail()) return false;
  enter_error(std::nullopt, std::string{cause});
  return true;
}

bool QueuePair::fail(ibv_event_type event, std::string_view cause) {
  if (!can_fail()) return false;
  enter_error(event, report_event(*this, event, cause));
  return true;
}

void QueuePair::enter_error(std::optional<ibv_event_type> event, std::string first_error) {
  attributes_.qp_state = IBV_QPS_ERR;
  first_error_ = std::move(first_error);
  if (event) listener_.on_async_event(*event);
  flush();
}

// In the adapter.

bool QueuePair::attach(const Directory::Group& group) {
  require(config_.type == IBV_QPT_UD, EINVAL, "only a UD QP can join a multicast group");
  require(group.mgid.is_multicast(), EINVAL, "the GID is not a multicast GID");
  require(group.mlid.is_multicast(), EINVAL, "the LID is not a multicast LID");
  if (groups_.contains(group)) return false;
  adapter_.directory().attach(group, *this);
  groups_.insert(group);
  return true;
}

void QueuePair::detach(const Directory::Group& group) {
  require(groups_.erase(group) != 0, EINVAL, "the QP is not attached to that group");
  adapter_.directory().detach(group, *this);
}

void QueuePair::review_timeout() {
  if (requester_) requester_->review_timeout();
}

void QueuePair::forget(const SharedReceiveQueue& srq) {
  if (responder_) responder_->forget(srq);
}

void QueuePair::disown() {
  for_each_cq(&CompletionQueue::remove_user);
  row_.reset();
  groups_.clear();
  reset();
}

void QueuePair::show() const {
  if (!row_) return;
  adapter_.host().show(*row_, {.number = number_,
                               .peer_qp = Qpn{attributes_.dest_qp_num},
                               .peer_lid = Lid{attributes_.ah_attr.dlid},
                               .type = static_cast<std::uint8_t>(config_.type),
                               .state = static_cast<std::uint8_t>(state()),
                               .port = attributes_.port_num});
  show_queues();
}

void QueuePair::show_queues() const {
  if (!row_) return;
  adapter_.host().show_queues(*row_, send_queue_ ? send_queue_->tail() - send_queue_->head() : 0,
                              receive_queue_ ? receive_queue_->size() : 0);
}

}  // namespace ibemu::transport
