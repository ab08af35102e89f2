#include "switchd/process.h"

#include <sys/socket.h>

namespace ibemu::switchd {
namespace {

using link::for_each_channel;

/// Packets from one ring before the next ring has its turn.
constexpr unsigned kBatch = 32;
/// A running process gets through a full ring in less.
constexpr Duration kLongestTurn = std::chrono::milliseconds{2};

/// Whether the packet completes nothing at its target, which so has no cause to poll for it.
bool is_one_sided(wire::Opcode opcode) {
  const wire::Message message = opcode.message();
  return message == wire::Message::kRead || message == wire::Message::kAtomic ||
         (message == wire::Message::kWrite && !opcode.has(wire::kHasImmediate));
}

link::Descriptors new_attachment() {
  link::Descriptors descriptors;
  descriptors.push_back(link::create_shared_memory("ibemu", sizeof(link::Attachment)));
  return descriptors;
}

/// Returns our end, and adds the other to `descriptors`.
link::Doorbell new_doorbell(link::Descriptors& descriptors) {
  auto [ours, theirs] = link::socket_pair(SOCK_STREAM);
  descriptors.push_back(std::move(theirs));
  return link::Doorbell{std::move(ours)};
}

/// How far `total` has risen since the last call, within what a 16-bit counter can show.
unsigned rise(std::uint64_t total, std::uint64_t& reported) {
  return static_cast<unsigned>(
      std::min<std::uint64_t>(total - std::exchange(reported, total), 0xFFFF));
}

}  // namespace

Process::Process(EventLoop& loop, fabric::Fabric& fabric, fabric::DeviceId adapter, Program program)
    : fabric_(fabric),
      adapter_(adapter),
      program_(std::make_shared<Program>(std::move(program))),
      descriptors_(new_attachment()),
      memory_(descriptors_.front(), sizeof(link::Attachment)),
      shared_(memory_.as<link::Attachment>()),
      doorbell_(new_doorbell(descriptors_)),
      watch_(loop, doorbell_.fd()),
      ports_(usable_ports(fabric.topology().devices[adapter])) {
  for (std::size_t channel = 0; channel < ports_.size() * kMaxDataVls; ++channel) {
    channels_.push_back({link::RingReader{shared_.to_fabric.channels[channel]},
                         Inbox{shared_.to_process.channels[channel]}});
  }
  watch_.while_readable([this] {
    if (!doorbell_.answer()) hang_up();
    count_violations();
    return !hung_up_;
  });
}

std::uint32_t Process::queue_pairs() const {
  return shared_.counters.queue_pairs.load(std::memory_order_relaxed);
}

DropCounters<> Process::drops(std::uint8_t port) const {
  DropCounters<> drops;
  if (port > ports_.size()) return drops;
  std::ranges::copy(shared_.counters.ports[port - 1].drops.counts, drops.counts.begin());
  drops[DropReason::kReceiverPaused] += ports_[port - 1].dropped_while_paused;
  return drops;
}

void Process::count_violations() {
  for (std::size_t index = 0; index < ports_.size(); ++index) {
    const auto& drops = shared_.counters.ports[index].drops;
    const unsigned pkey = rise(drops[DropReason::kBadPKey], ports_[index].reported_pkey_violations);
    const unsigned qkey = rise(drops[DropReason::kBadQKey], ports_[index].reported_qkey_violations);
    if (pkey == 0 && qkey == 0) continue;
    fabric_.count_violations({adapter_, static_cast<std::uint8_t>(index + 1)}, pkey, qkey);
  }
}

void Process::publish(std::uint8_t port, const link::PortStatus& status) {
  shared_.ports[port - 1].store(status);
  doorbell_.ring();
}

void Process::publish(link::NodeFaults faults) {
  faults.fatal = link::ShortText{program_->fatal};
  shared_.faults.store(faults);
  doorbell_.ring();
}

bool Process::is_paused(Instant now) const {
  const Instant unfinished = shared_.counters.unfinished_since.load(std::memory_order_relaxed);
  return (unfinished != Instant{} && unfinished < now - kLongestTurn) || has_unread_packets(now);
}

bool Process::has_unread_packets(Instant now) const {
  return std::ranges::any_of(
      channels_, [&](const Channel& channel) { return channel.inbox.lag(now) > kLongestTurn; });
}

fabric::PortId Process::port_of(std::size_t channel) const {
  return {adapter_, link::port_of_channel(channel)};
}

std::uint32_t Process::sending_channels() const {
  if (!program_->fatal.empty()) return 0;
  const std::uint32_t existing = (1U << channels_.size()) - 1;
  return shared_.to_fabric.in_use.load(std::memory_order_acquire) & existing;
}

bool Process::poll(Instant now) {
  bool moved = false;
  for_each_channel(sending_channels(), [&](std::size_t c) { moved |= send_batch(now, c); });
  for_each_channel(receiving_channels_, [&](std::size_t c) { moved |= service(now, c); });
  return moved;
}

Bytes Process::next_outgoing(std::size_t channel) const {
  // A ring that was left full of garbage has no end, so it gets one lap.
  const Channel& source = channels_[channel];
  return source.sent_since_hang_up < link::Ring::kCapacity ? source.outgoing.peek() : Bytes{};
}

bool Process::send_batch(Instant now, std::size_t channel) {
  link::RingReader& ring = channels_[channel].outgoing;
  unsigned count = 0;
  for (; count < kBatch; ++count) {
    const Bytes packet = next_outgoing(channel);
    if (packet.empty() || !fabric_.send(now, port_of(channel), packet)) break;
    ring.pop(packet);
    if (hung_up_) channels_[channel].sent_since_hang_up += link::Ring::after(0, packet.size());
  }
  if (count == 0) return false;
  if (ring.release() && !shared_.poller_asleep.wake()) wake_thread();
  return true;
}

bool Process::service(Instant now, std::size_t channel) {
  Inbox& inbox = channels_[channel].inbox;
  if (!inbox.is_congested()) return false;
  const Inbox::Serviced serviced = inbox.service(now);
  has_news_ |= serviced.wrote;
  if (serviced.resume) fabric_.resume(now, port_of(channel), link::vl_of_channel(channel));
  return serviced.wrote || serviced.resume;
}

bool Process::admits(std::size_t channel) { return channels_[channel].inbox.admits(); }

bool Process::put(std::size_t channel, wire::Opcode opcode, Bytes packet) {
  if ((receiving_channels_ >> channel & 1) == 0) {
    receiving_channels_ |= 1U << channel;
    shared_.to_process.in_use.store(receiving_channels_, std::memory_order_release);
  }
  has_news_ = true;
  has_one_sided_request_ |= is_one_sided(opcode);
  if (channels_[channel].inbox.put(packet)) return true;
  ++ports_[link::port_of_channel(channel) - 1].dropped_while_paused;
  return false;
}

void Process::notify(Instant now) {
  if (std::exchange(has_news_, false)) {
    for_each_channel(receiving_channels_, [&](std::size_t c) { channels_[c].inbox.stamp(now); });
    const bool one_sided = std::exchange(has_one_sided_request_, false);
    if (!shared_.poller_asleep.wake()) {
      const link::Attention attention = shared_.attention.load(std::memory_order_relaxed);
      if (attention == link::Attention::kArmed ||
          (attention == link::Attention::kAway && one_sided)) {
        grace_ends_.reset();
        return wake_thread();
      }
    }
    if (!grace_ends_) mark_inboxes(now);
  }
  if (!grace_ends_ || now < *grace_ends_) return;

  bool overdue = false;
  bool unread = false;
  for_each_channel(receiving_channels_, [&](std::size_t channel) {
    overdue |= channels_[channel].inbox.is_behind_mark();
    unread |= channels_[channel].inbox.is_behind();
  });
  grace_ends_.reset();
  if (overdue) return wake_thread();
  if (unread) mark_inboxes(now);
}

void Process::mark_inboxes(Instant now) {
  for_each_channel(receiving_channels_, [&](std::size_t c) { channels_[c].inbox.mark(); });
  grace_ends_ = now + link::kPollerGrace;
}

void Process::wake_thread() {
  if (shared_.thread_asleep.take()) doorbell_.ring();
}

void Process::announce_sleep() {
  shared_.daemon_asleep.raise();
  for_each_channel(receiving_channels_, [&](std::size_t channel) {
    if (channels_[channel].inbox.is_congested()) channels_[channel].inbox.await_room();
  });
}

Deadline Process::hand_over() {
  Deadline deadline;
  bool unread = false;
  for_each_channel(receiving_channels_, [&](std::size_t channel) {
    deadline = earliest(deadline, channels_[channel].inbox.deadline());
    unread |= channels_[channel].inbox.is_behind();
  });
  if (std::exchange(grace_ends_, std::nullopt) && unread) wake_thread();
  return deadline;
}

void Process::release_fabric(Instant now) {
  count_violations();
  for_each_channel(std::exchange(receiving_channels_, 0), [&](std::size_t channel) {
    if (!channels_[channel].inbox.is_congested()) return;
    fabric_.resume(now, port_of(channel), link::vl_of_channel(channel));
  });
}

bool Process::has_packets_to_send() const {
  bool any = false;
  for_each_channel(sending_channels(), [&](std::size_t c) { any |= !next_outgoing(c).empty(); });
  return any;
}

}  // namespace ibemu::switchd
