#include "transport/adapter.h"

#include <algorithm>

#include "transport/reports/audit.h"

namespace ibemu::transport {

Adapter::Adapter(Host& host, std::uint8_t port_count, const TimeoutPolicy& timeouts)
    : host_(host), port_count_(port_count), timeouts_(timeouts), directory_(host) {
  assert(port_count <= kMaxPorts);
}

Adapter::~Adapter() = default;

void Adapter::start_audit() { audit_ = std::make_unique<Audit>(*this); }

void Adapter::set_port(std::uint8_t number, const PortAttributes& port) {
  const PortAttributes before = std::exchange(ports_[number - 1], port);
  if (before.lid == port.lid && before.pkeys == port.pkeys && before.sl_to_vl == port.sl_to_vl)
    return;
  for (const auto& [qpn, qp] : directory_.queue_pairs()) qp->note_path_change();
}

void Adapter::receive(std::uint8_t port, Bytes bytes) {
  arriving_ = bytes;
  dispatch(port, bytes);
  arriving_ = {};
}

void Adapter::dispatch(std::uint8_t port, Bytes bytes) {
  const auto packet = wire::parse_packet(bytes);
  if (!packet) {
    return count_drop({port}, packet.error(),
                      packet.error() == DropReason::kBadIcrc
                          ? "the packet was damaged on its way, and the ICRC was wrong"
                          : "the packet is malformed");
  }
  if (audit_ && !packet->bth.opcode.is_response()) audit_->check_buffers();
  if (packet->bth.dest_qp == kMulticastQpn) return receive_multicast(port, *packet);
  if (!is_addressed_to(port, *packet)) {
    return count_drop({port}, DropReason::kWrongPath,
                      packet->lrh.dlid.is_multicast()
                          ? "a multicast packet must be sent to QP 0xffffff"
                          : "that port does not have the GID " + to_string(packet->grh->dgid));
  }
  if (QueuePair* qp = directory_.find(packet->bth.dest_qp)) return deliver(*qp, port, *packet);
  count_drop({port}, DropReason::kNoSuchQp);
}

void Adapter::deliver(QueuePair& qp, std::uint8_t port_number, const wire::Packet& packet) {
  is_dropped_ = false;
  qp.receive(port_number, packet);
  if (is_dropped_ || port(port_number).owns(packet.lrh.slid)) return;
  const bool is_atomic = packet.bth.opcode.has(wire::kHasAtomicAckEth);
  host_.count_payload(is_atomic ? sizeof(std::uint64_t) : packet.payload.size());
}

void Adapter::count_drop(Ends ends, DropReason reason, std::string_view cause) {
  is_dropped_ = true;
  IncidentReport drop{{.kind = Incident::Kind::kDrop, .reason = reason, .ends = ends}, {}, cause};
  if (const auto headers = wire::RoutingHeaders::parse(arriving_)) {
    drop.opcode = headers->bth.opcode;
    drop.ends.lid = headers->lrh.dlid;
    drop.ends.peer_lid = headers->lrh.slid;
    drop.ends.qp = headers->bth.dest_qp;
    drop.ends.peer_qp = wire::source_qp(*headers, arriving_).value_or(ends.peer_qp);
  }
  host_.count_drop(drop, arriving_);
  report(drop);
}

bool Adapter::is_addressed_to(std::uint8_t port_number, const wire::Packet& packet) const {
  if (packet.lrh.dlid.is_multicast()) return false;
  if (!packet.grh) return true;
  // A port answers to its GUIDs under the link-local prefix as well as the subnet's (4.1.1).
  const Gid& dgid = packet.grh->dgid;
  const PortAttributes& own = port(port_number);
  return (dgid.prefix == own.gid_prefix || dgid.prefix == kLinkLocalPrefix) &&
         dgid.guid != Guid{} && std::ranges::count(own.guids, dgid.guid) != 0;
}

void Adapter::receive_multicast(std::uint8_t port, const wire::Packet& packet) {
  if (!packet.grh)
    return count_drop({port}, DropReason::kBadHeader,
                      "a multicast packet needs a GRH: set is_global");
  bool wanted = false;
  for (QueuePair* qp : directory_.members({packet.grh->dgid, packet.lrh.dlid})) {
    if (qp->attributes().port_num != port) continue;
    deliver(*qp, port, packet);
    wanted = true;
  }
  if (!wanted) count_drop({port}, DropReason::kNoSuchQp, "no QP is attached to the group");
}

std::size_t Adapter::transmit(std::size_t budget) {
  const std::size_t work = has_backlog() ? scheduler_.run(now_, host_, budget) : 0;
  // Flushing one QP can overrun another CQ.
  while (!qps_of_overrun_cqs_.empty()) fail_qps_of_overrun_cqs();
  return work;
}

void Adapter::fail_qps_of_overrun_cqs() {
  for (const Qpn number : std::exchange(qps_of_overrun_cqs_, {})) {
    if (QueuePair* qp = directory_.find(number)) qp->fail(IBV_EVENT_QP_FATAL, "its CQ has overrun");
  }
}

void Adapter::review_timeout(Qpn qp) {
  if (QueuePair* found = directory_.find(qp)) found->review_timeout();
}

void Adapter::fail(std::string_view cause) {
  completion_gate_.set_policy(nullptr);
  for (const auto& [number, qp] : directory_.queue_pairs()) qp->fail(cause);
}

void Adapter::disown_queue_pairs() {
  for (const auto& [number, qp] : directory_.queue_pairs()) qp->disown();
  directory_.clear();
  owed_acks_.disown();
  qps_of_overrun_cqs_.clear();
}

}  // namespace ibemu::transport
