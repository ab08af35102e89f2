#include "transport/adapter.h"

#include <algorithm>

#include "transport/qp/queue_pair.h"

namespace ibemu::transport {

Adapter::Adapter(Host& host, std::uint8_t port_count, const TimeoutPolicy& timeouts)
    : host_(host), port_count_(port_count), timeouts_(timeouts), directory_(host) {
  assert(port_count <= kMaxPorts);
}

void Adapter::receive(std::uint8_t port, Bytes bytes) {
  const auto packet = wire::parse_packet(bytes);
  if (!packet) return count_drop(port, packet.error());
  if (packet->bth.dest_qp == kMulticastQpn) return receive_multicast(port, *packet);
  if (!is_addressed_to(port, *packet)) return count_drop(port, DropReason::kWrongPath);
  QueuePair* qp = directory_.find(packet->bth.dest_qp);
  if (!qp) return count_drop(port, DropReason::kNoSuchQp);
  qp->receive(port, *packet);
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
  if (!packet.grh) return count_drop(port, DropReason::kBadHeader);
  bool wanted = false;
  for (QueuePair* qp : directory_.members({packet.grh->dgid, packet.lrh.dlid})) {
    if (qp->attributes().port_num != port) continue;
    qp->receive(port, packet);
    wanted = true;
  }
  if (!wanted) count_drop(port, DropReason::kNoSuchQp);
}

std::size_t Adapter::transmit(std::size_t budget) {
  const std::size_t work = scheduler_.run(now_, host_, budget);
  // Flushing one QP can overrun another CQ.
  while (std::exchange(cq_overran_, false)) fail_qps_of_overrun_cqs();
  return work;
}

void Adapter::fail_qps_of_overrun_cqs() {
  for (const auto& [number, qp] : directory_.queue_pairs()) {
    if (qp->has_overrun_cq()) qp->fail(IBV_EVENT_QP_FATAL);
  }
}

void Adapter::fail() {
  for (const auto& [number, qp] : directory_.queue_pairs()) qp->fail();
}

void Adapter::disown_queue_pairs() {
  for (const auto& [number, qp] : directory_.queue_pairs()) qp->disown();
  directory_.clear();
}

}  // namespace ibemu::transport
