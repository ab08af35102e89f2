#include "provider/engine/fabric_link.h"

#include "transport/limits.h"

namespace ibemu::provider {
namespace {

using link::for_each_channel;

static_assert(link::kMaxPorts == transport::kMaxPorts);
static_assert(link::QpTable::kRows == transport::kMaxQps);

/// Of each ring: room for a thousand ACKs.
constexpr std::size_t kKeptForAcks = 1024 * link::Ring::kAlignment;

}  // namespace

FabricLink::FabricLink(std::string_view device)
    : client_(std::make_unique<link::AdapterClient>(device)),
      shared_(client_->attachment()),
      doorbell_(client_->doorbell().fd()) {
  for (link::Ring& ring : shared_.to_fabric.channels) writers_.emplace_back(ring);
  for (link::Ring& ring : shared_.to_process.channels) readers_.emplace_back(ring);
}

FabricLink::~FabricLink() {
  // Its descriptor numbers are the program's now, and not ours to close.
  if (!is_intact()) std::ignore = client_.release();
}

MutableBytes FabricLink::reserve(transport::Egress egress, transport::Traffic traffic) {
  const std::size_t spare = traffic == transport::Traffic::kAcknowledgement ? 0 : kKeptForAcks;
  return writers_[link::channel_of(egress.port, egress.vl)].reserve(spare);
}

void FabricLink::publish(transport::Egress egress, std::size_t size) {
  const std::size_t channel = link::channel_of(egress.port, egress.vl);
  if ((writers_in_use_ >> channel & 1) == 0) {
    writers_in_use_ |= 1U << channel;
    shared_.to_fabric.in_use.store(writers_in_use_, std::memory_order_release);
  }
  writers_[channel].publish(size);
  daemon_has_work_ = true;
}

void FabricLink::count_drop(const IncidentReport& drop, Bytes packet) {
  const DropReason reason = drop.reason;
  shared_.counters.ports[drop.ends.port - 1].drops[reason].fetch_add(1, std::memory_order_relaxed);
  if (reason == DropReason::kBadPKey || reason == DropReason::kBadQKey) keys_violated_ = true;
  if (shared_.is_captured.load(std::memory_order_relaxed) == 0) return;
  journal_.write_dropped_packet(drop, packet);
  daemon_has_work_ = true;
}

void FabricLink::report(const IncidentReport& incident) {
  journal_.write(incident);
  daemon_has_work_ = true;
}

bool FabricLink::awaits_paused_process(const Ends& connection) {
  return is_intact() && pauses_.ask(*client_, connection);
}

void FabricLink::set_unfinished(Deadline since) {
  shared_.counters.unfinished_since.store(since.value_or(Instant{}), std::memory_order_relaxed);
}

void FabricLink::set_attention(link::Attention attention) {
  if (std::exchange(attention_, attention) != attention) shared_.attention.store(attention);
}

void FabricLink::notify() {
  const bool asleep = std::exchange(daemon_has_work_, false) && shared_.daemon_asleep.take();
  if ((std::exchange(keys_violated_, false) || asleep) && is_intact()) client_->doorbell().ring();
}

std::size_t FabricLink::receive(transport::Adapter& adapter, std::size_t budget) {
  std::size_t total = 0;
  for_each_channel(shared_.to_process.in_use.load(std::memory_order_acquire), [&](auto channel) {
    link::RingReader& reader = readers_[channel];
    std::size_t count = 0;
    for (Bytes packet; count < budget && !(packet = reader.peek()).empty(); ++count) {
      adapter.receive(link::port_of_channel(channel), packet);
      reader.pop(packet);
    }
    if (count == 0) return;
    set_unfinished(adapter.now());
    if (reader.release()) daemon_has_work_ = true;
    total += count;
  });
  return total;
}

bool FabricLink::has_input() const {
  bool found = false;
  for_each_channel(shared_.to_process.in_use.load(std::memory_order_acquire),
                   [&](auto channel) { found = found || !readers_[channel].peek().empty(); });
  return found;
}

bool FabricLink::await_room(const transport::Adapter& adapter) {
  bool all_full = true;
  for_each_channel(~0U, [&](auto channel) {
    if (adapter.has_backlog({link::port_of_channel(channel), link::vl_of_channel(channel)})) {
      all_full = all_full && writers_[channel].await_room(kKeptForAcks);
    }
  });
  return all_full;
}

void FabricLink::leave_to_parent() {
  if (is_intact()) client_->abandon();
}

}  // namespace ibemu::provider
