#include "switchd/adapter.h"

#include "link/error.h"

namespace ibemu::switchd {
namespace {

constexpr std::uint32_t kBlockSize = link::AdapterClient::kQpnBlockSize;
/// Blocks count from 1: the first holds QP0 and QP1, and the last the multicast QPN.
constexpr std::size_t kUsableBlocks = kMulticastQpn.value / kBlockSize - 1;

}  // namespace

void Adapter::add(Process& process) {
  processes_.push_back(&process);
  for (std::size_t port = 1; port <= std::min(ports_.size(), link::kMaxPorts); ++port) {
    process.publish(port, ports_[port - 1].status);
  }
}

void Adapter::remove(Process& process) {
  std::erase(processes_, &process);
  std::ranges::replace(block_owners_, &process, static_cast<Process*>(nullptr));
  for (std::size_t port = 1; port <= ports_.size(); ++port) {
    ports_[port - 1].drops += process.drops(port);
  }
}

Qpn Adapter::claim_qpn_block(Process& process) {
  // Going round keeps a dead process's late packets from the next owner of its numbers.
  for (std::size_t tries = 0; tries < kUsableBlocks; ++tries) {
    last_block_ = last_block_ % kUsableBlocks + 1;
    if (last_block_ >= block_owners_.size()) block_owners_.resize(last_block_ + 1);
    if (block_owners_[last_block_] != nullptr) continue;
    block_owners_[last_block_] = &process;
    return Qpn{static_cast<std::uint32_t>(last_block_ * kBlockSize)};
  }
  throw link::Error(ENOMEM, "the adapter has no QP numbers left");
}

bool Adapter::deliver(std::uint8_t port, const wire::RoutingHeaders& headers, Bytes packet) {
  if (headers.lrh.vl.value >= kMaxDataVls) return drop(port, DropReason::kBadVl);
  if (port > link::kMaxPorts) return drop(port, DropReason::kNoSuchQp);
  if (headers.lrh.dlid.is_multicast()) return deliver_multicast(port, headers, packet);

  const std::size_t block = headers.bth.dest_qp.value / kBlockSize;
  Process* owner = block < block_owners_.size() ? block_owners_[block] : nullptr;
  if (owner == nullptr) return drop(port, DropReason::kNoSuchQp);
  const std::size_t channel = link::channel_of(port, headers.lrh.vl);
  if (!owner->admits(channel)) return false;
  owner->put(channel, headers.bth.opcode, packet);
  return true;
}

bool Adapter::deliver_multicast(std::uint8_t port, const wire::RoutingHeaders& headers,
                                Bytes packet) {
  const std::size_t channel = link::channel_of(port, headers.lrh.vl);
  const auto is_member = [&](Process* p) { return p->multicast_lids.contains(headers.lrh.dlid); };
  if (std::ranges::none_of(processes_, is_member)) return drop(port, DropReason::kNoSuchQp);

  // All or none, since a refused packet is offered again.
  for (Process* process : processes_) {
    if (is_member(process) && !process->admits(channel)) return false;
  }
  for (Process* process : processes_) {
    if (is_member(process)) process->put(channel, headers.bth.opcode, packet);
  }
  return true;
}

bool Adapter::drop(std::uint8_t port, DropReason reason) {
  ++ports_[port - 1].drops[reason];
  return true;
}

void Adapter::publish(std::uint8_t port, const PortAttributes& attributes) {
  link::PortStatus& status = ports_[port - 1].status;
  if (status.attributes.state == PortState::kActive && attributes.state != PortState::kActive) {
    ++status.outages;
  }
  status.attributes = attributes;
  for (Process* process : processes_) process->publish(port, status);
}

DropCounters<> Adapter::drops(std::uint8_t port) const {
  DropCounters<> total = ports_[port - 1].drops;
  for (const Process* process : processes_) total += process->drops(port);
  return total;
}

}  // namespace ibemu::switchd
