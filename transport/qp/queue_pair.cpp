#include "transport/qp/queue_pair.h"

#include <algorithm>

#include "transport/qp/path.h"
#include "transport/qp/transitions.h"
#include "transport/refusal.h"
#include "transport/reports/audit.h"
#include "transport/reports/qp_reports.h"
#include "transport/requester/reliable_requester.h"
#include "transport/requester/unreliable_requester.h"
#include "transport/responder/rc_responder.h"
#include "transport/responder/uc_responder.h"
#include "transport/responder/ud_responder.h"

namespace ibemu::transport {
namespace {

constexpr bool sends(ibv_qp_type type) { return type != IBV_QPT_XRC_RECV; }
constexpr bool receives(ibv_qp_type type) {
  return type == IBV_QPT_RC || type == IBV_QPT_UC || type == IBV_QPT_UD;
}

std::uint32_t queue_size(std::uint32_t asked) { return asked == 0 ? 0 : std::bit_ceil(asked); }

ibv_qp_cap granted_capacity(const QpConfig& config) {
  const ibv_qp_cap& asked = config.capacity;
  ibv_qp_cap granted{};
  if (sends(config.type)) {
    require(asked.max_send_wr <= kMaxWorkRequests, EINVAL, "max_send_wr is above max_qp_wr");
    require(asked.max_send_sge <= kMaxSges, EINVAL, "max_send_sge is above max_sge");
    if (asked.max_inline_data > kMaxInlineData)
      throw ProbedLimit{EINVAL, "max_inline_data is above 828"};
    granted.max_send_wr = queue_size(asked.max_send_wr);
    granted.max_send_sge = asked.max_send_sge;
    // Hardware's requests grow in steps of 64 bytes, and inline data has a header of 4.
    granted.max_inline_data = round_up(asked.max_inline_data + 4, 64) - 4;
  }
  if (receives(config.type) && !config.srq) {
    require(asked.max_recv_wr <= kMaxWorkRequests, EINVAL, "max_recv_wr is above max_qp_wr");
    require(asked.max_recv_sge <= kMaxSges, EINVAL, "max_recv_sge is above max_sge");
    granted.max_recv_wr = queue_size(asked.max_recv_wr);
    granted.max_recv_sge = std::max(asked.max_recv_sge, 1U);
  }
  return granted;
}

/// Keeps only what the type has a use for.
QpConfig checked(QpConfig config) {
  const ibv_qp_type type = config.type;
  require(receives(type) || type == IBV_QPT_XRC_SEND || type == IBV_QPT_XRC_RECV, EOPNOTSUPP,
          "qp_type is not RC, UC, UD or XRC");
  if (sends(type)) {
    require(config.pd && config.send_cq, EINVAL, "the QP needs a PD and a send CQ");
    config.xrc_domain = nullptr;
  } else {
    require(bool{config.xrc_domain}, EINVAL, "an XRC target needs an XRC domain");
    config = {.type = type, .xrc_domain = config.xrc_domain};
  }
  if (receives(type)) {
    require(bool{config.receive_cq}, EINVAL, "the QP needs a receive CQ");
    require(!config.srq || !config.srq->xrc(), EINVAL, "an XRC SRQ cannot be attached to a QP");
  } else {
    config.receive_cq = nullptr;
    config.srq = nullptr;
  }
  config.capacity = granted_capacity(config);
  return config;
}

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
    : adapter_(adapter), listener_(listener), config_(checked(config)) {
  const ibv_qp_cap& capacity = config_.capacity;
  if (sends(config_.type)) send_queue_.emplace(*config_.send_cq, capacity, config_.signal_all);
  if (receives(config_.type) && !config_.srq) {
    receive_queue_.emplace(*config_.pd, capacity.max_recv_wr, capacity.max_recv_sge);
  }
  const Directory::Listing listing = adapter.directory().add(*this);
  number_ = listing.number;
  row_ = listing.row;
  show();
  if (Audit* audit = adapter_.audit()) audit->add_queues(*this, config.capacity);
}

QueuePair::~QueuePair() {
  for (const Directory::Group& group : groups_) adapter_.directory().detach(group, *this);
  reset();
  if (Audit* audit = adapter_.audit()) audit->remove_queues(*this);
  if (row_) adapter_.directory().remove({number_, *row_});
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

void QueuePair::note_path_change() {
  if (adapter_.has_port(attributes_.port_num))
    flow_ = flow(attributes_.ah_attr, Qpn{attributes_.dest_qp_num});
}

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
  responder_.reset();
  if (send_queue_) send_queue_->clear();
  if (ReceiveQueue* queue = receive_queue()) config_.receive_cq->purge(queue->slots(), number_);
  if (receive_queue_) receive_queue_->clear();
  attributes_ = {};
  first_error_.clear();
  heard_from_peer_ = false;
}

void QueuePair::forget(const SharedReceiveQueue& srq) {
  if (responder_) responder_->forget(srq);
}

void QueuePair::disown() {
  row_.reset();
  groups_.clear();
  reset();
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

bool QueuePair::attach(const Directory::Group& group) {
  require(config_.type == IBV_QPT_UD, EINVAL, "only a UD QP can join a multicast group");
  require(group.mgid.is_multicast(), EINVAL, "the GID is not a multicast GID");
  require(group.mlid.is_multicast(), EINVAL, "the LID is not a multicast LID");
  if (std::ranges::count(groups_, group) != 0) return false;
  adapter_.directory().attach(group, *this);
  groups_.push_back(group);
  return true;
}

void QueuePair::detach(const Directory::Group& group) {
  require(std::erase(groups_, group) != 0, EINVAL, "the QP is not attached to that group");
  adapter_.directory().detach(group, *this);
}

void QueuePair::receive(std::uint8_t port_number, const wire::Packet& packet) {
  if (const auto reason = screen(port_number, packet)) {
    return adapter_.count_drop(
        {port_number}, *reason,
        explain_screening(*this, first_error_, *reason, port_number, packet));
  }
  if (!std::exchange(heard_from_peer_, true) && state() == IBV_QPS_RTR &&
      config_.type != IBV_QPT_UD) {
    listener_.on_async_event(IBV_EVENT_COMM_EST);
  }
  if (packet.bth.opcode.is_response()) {
    requester_->handle_response(packet);
  } else {
    responder_->handle_request(packet);
    if (packet.bth.opcode.has(wire::kLast)) show_queues();
  }
}

/// The header checks of IBA vol. 1, 9.6.1. A packet that fails one is dropped in silence.
std::optional<DropReason> QueuePair::screen(std::uint8_t port_number, const wire::Packet& packet) {
  if (state() < IBV_QPS_RTR || state() == IBV_QPS_ERR) return DropReason::kQpNotReady;
  if (packet.bth.opcode.service() != service()) return DropReason::kWrongService;
  if (packet.bth.opcode.is_response() && !requester_) return DropReason::kUnexpectedResponse;
  if (!packet.bth.opcode.is_response() && !responder_) return DropReason::kWrongService;
  const bool on_path = config_.type == IBV_QPT_UD
                           ? port_number == attributes_.port_num
                           : follow_migration(port_number, packet) &&
                                 came_by(attributes_.ah_attr, port_number, port(), packet);
  if (!on_path) return DropReason::kWrongPath;
  if (!port().pkeys[attributes_.pkey_index].matches(packet.bth.pkey)) return DropReason::kBadPKey;
  return std::nullopt;
}

/// Automatic path migration (17.2.8): each end shows its state in the MigReq bit. Returns false if
/// the peer has migrated to a path that is not the alternate one.
bool QueuePair::follow_migration(std::uint8_t port_number, const wire::Packet& packet) {
  ibv_mig_state& migration = attributes_.path_mig_state;
  if (migration == IBV_MIG_REARM && !packet.bth.migrated) migration = IBV_MIG_ARMED;
  if (migration != IBV_MIG_ARMED || !packet.bth.migrated) return true;
  if (came_by(attributes_.alt_ah_attr, port_number, adapter_.port(port_number), packet)) {
    return migrate();
  }
  listener_.on_async_event(IBV_EVENT_PATH_MIG_ERR);
  return false;
}

bool QueuePair::migrate() {
  if (attributes_.path_mig_state != IBV_MIG_ARMED) return false;
  take_alternate_path();
  return true;
}

void QueuePair::take_alternate_path() {
  attributes_.path_mig_state = IBV_MIG_MIGRATED;
  attributes_.ah_attr = std::exchange(attributes_.alt_ah_attr, {});
  attributes_.port_num = std::exchange(attributes_.alt_port_num, 0);
  attributes_.pkey_index = std::exchange(attributes_.alt_pkey_index, 0);
  attributes_.timeout = std::exchange(attributes_.alt_timeout, 0);
  note_path_change();
  if (requester_) requester_->on_path_change();
  if (responder_) responder_->on_path_change();
  show();
  listener_.on_async_event(IBV_EVENT_PATH_MIG);
}

bool QueuePair::has_overrun_cq() const {
  return (config_.send_cq && config_.send_cq->has_overrun()) ||
         (config_.receive_cq && config_.receive_cq->has_overrun());
}

void QueuePair::count_drop(DropReason reason, std::string_view cause) const {
  adapter_.count_drop(ends_of(*this), reason, cause);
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
    config_.receive_cq->push({.wc = failed_completion(wqe.wr_id, IBV_WC_WR_FLUSH_ERR, number_),
                              .queue = &receive_queue_->slots()});
  }
  return count;
}

void QueuePair::note_send_progress() {
  if (attributes_.sq_draining == 0 || (requester_ && !requester_->is_drained())) return;
  attributes_.sq_draining = 0;
  adapter_.completion_gate().release_all();
  if (attributes_.en_sqd_async_notify != 0) listener_.on_async_event(IBV_EVENT_SQ_DRAINED);
}

wire::Service QueuePair::service() const {
  switch (config_.type) {
    case IBV_QPT_RC:
      return wire::Service::kRc;
    case IBV_QPT_UC:
      return wire::Service::kUc;
    case IBV_QPT_UD:
      return wire::Service::kUd;
    default:
      return wire::Service::kXrc;
  }
}

Flow QueuePair::flow(const ibv_ah_attr& path, Qpn dest_qp) const {
  return {.dest_qp = dest_qp,
          .dlid = Lid{path.dlid},
          .pkey = port().pkeys[attributes_.pkey_index],
          .port = attributes_.port_num,
          .vl = vl_of(port(), path.sl),
          .sl = Sl{path.sl},
          .mtu = path_mtu()};
}

wire::Headers QueuePair::headers(const ibv_ah_attr& path, wire::Operation operation,
                                 Psn psn) const {
  wire::Headers headers = route_headers(port(), path);
  headers.bth = {.opcode = {service(), operation},
                 .migrated = attributes_.path_mig_state == IBV_MIG_MIGRATED,
                 .pkey = port().pkeys[attributes_.pkey_index],
                 .dest_qp = Qpn{attributes_.dest_qp_num},
                 .psn = psn};
  return headers;
}

ReceiveQueue* QueuePair::receive_queue() {
  return receive_queue_ ? &*receive_queue_ : config_.srq.get();
}

}  // namespace ibemu::transport
