#include "switchd/attach/process.h"

#include <sys/socket.h>

#include "os/waiting/adaptive_wait.h"

namespace ibemu::switchd {
namespace {

using ipc::for_each_channel;

/// Packets from one ring before the next ring has its turn.
constexpr unsigned kBatch = 32;
/// A running process gets through a full ring in less.
constexpr Duration kLongestTurn = std::chrono::milliseconds{2};
/// A process that is only short of CPU time usually gets a turn sooner than this.
constexpr Duration kIdleAfter = std::chrono::milliseconds{500};

os::Descriptors new_attachment() {
  os::Descriptors descriptors(ipc::kAttachmentDescriptors);
  descriptors[ipc::kAttachmentMemory] = os::create_shared_memory("ibemu", sizeof(ipc::Attachment));
  return descriptors;
}

/// Returns our end, and puts the other in `descriptors`.
ipc::Doorbell new_doorbell(os::Descriptors& descriptors) {
  auto [ours, theirs] = os::socket_pair(SOCK_STREAM);
  descriptors[ipc::kDoorbell] = std::move(theirs);
  return ipc::Doorbell{std::move(ours)};
}

/// How far `total` has risen since the last call, within what a 16-bit counter can show.
unsigned rise(std::uint64_t total, std::uint64_t& reported) {
  return static_cast<unsigned>(
      std::min<std::uint64_t>(total - std::exchange(reported, total), 0xFFFF));
}

}  // namespace

Process::Process(EventLoop& loop, fabric::Fabric& fabric, LaneOffice& lanes, DeviceId adapter,
                 Program program, Quotas::Claim claim)
    : claim_(std::move(claim)),
      fabric_(fabric),
      lanes_(lanes),
      adapter_(adapter),
      program_(std::make_shared<Program>(std::move(program))),
      descriptors_(new_attachment()),
      memory_(descriptors_[ipc::kAttachmentMemory], sizeof(ipc::Attachment)),
      shared_(memory_.as<ipc::Attachment>()),
      doorbell_(new_doorbell(descriptors_)),
      watch_(loop, doorbell_.fd()),
      ports_(usable_ports(fabric.topology().devices[adapter])) {
  for (std::size_t channel = 0; channel < ports_.size() * kMaxDataVls; ++channel) {
    channels_.push_back({ipc::RingReader{shared_.to_fabric.channels[channel]},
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
  // Garbage would stay in the port's totals for good.
  if (offence_.empty())
    std::ranges::copy(shared_.counters.ports[port - 1].drops.counts, drops.counts.begin());
  drops[DropReason::kReceiverPaused] += ports_[port - 1].dropped_while_paused;
  return drops;
}

void Process::count_violations() {
  if (!offence_.empty()) return;
  for (std::size_t index = 0; index < ports_.size(); ++index) {
    const auto& drops = shared_.counters.ports[index].drops;
    const unsigned pkey = rise(drops[DropReason::kBadPKey], ports_[index].reported_pkey_violations);
    const unsigned qkey = rise(drops[DropReason::kBadQKey], ports_[index].reported_qkey_violations);
    if (pkey == 0 && qkey == 0) continue;
    fabric_.count_violations({adapter_, static_cast<std::uint8_t>(index + 1)}, pkey, qkey);
  }
}

void Process::publish(std::uint8_t port, const ipc::PortStatus& status) {
  shared_.ports[port - 1].store(status);
  doorbell_.ring();
}

void Process::publish(ipc::NodeFaults faults) {
  faults.fatal = ipc::ShortText{program_->fatal};
  shared_.faults.store(faults);
  doorbell_.ring();
}

bool Process::is_active(Instant now) const {
  return shared_.activity.last_active.load() >= now - kIdleAfter;
}

bool Process::is_idle_despite_work(Instant now) const {
  if (is_active(now)) return false;
  const ipc::ProcessActivity& activity = shared_.activity;
  const auto is_set = [](const std::atomic<Instant>& since) { return since.load() != Instant{}; };
  return has_unread_before(now - kIdleAfter) || is_set(activity.receiving_since) ||
         (std::ranges::any_of(activity.answers_wait_since, is_set) && !has_packets_to_send());
}

bool Process::has_unread_packets(Instant now) const {
  return has_unread_before(now - kLongestTurn);
}

bool Process::has_unread_before(Instant time) const {
  const auto lags = [&](const Channel& channel) { return channel.inbox.has_unread_before(time); };
  return std::ranges::any_of(channels_, lags) || lanes_.has_unread_before(*this, time);
}

bool Process::has_read_until(Instant time) const {
  if (shared_.activity.has_failed != 0) return true;
  const auto has_read = [&](const Channel& channel) { return channel.inbox.has_read_until(time); };
  return std::ranges::all_of(channels_, has_read) && lanes_.has_read_until(*this, time);
}

bool Process::has_answered_until(std::size_t channel, Instant time) const {
  if (shared_.activity.has_failed != 0) return true;
  const auto is_past = [&](Instant since) { return since == Instant{} || since > time; };
  return is_past(shared_.activity.receiving_since) &&
         is_past(shared_.activity.answers_wait_since[channel]);
}

std::optional<ipc::Ring::Position> Process::sending_position(std::size_t channel) const {
  if ((sending_channels() >> channel & 1) == 0) return std::nullopt;
  const ipc::RingReader& ring = channels_[channel].outgoing;
  return ring.peek().empty() ? std::nullopt : std::optional{ring.position()};
}

PortId Process::port_of(std::size_t channel) const {
  return {adapter_, ipc::port_of_channel(channel)};
}

std::uint32_t Process::sending_channels() const {
  if (!program_->fatal.empty() || !offence_.empty()) return 0;
  const std::uint32_t existing = (1U << channels_.size()) - 1;
  return shared_.to_fabric.in_use.load(std::memory_order_acquire) & existing;
}

bool Process::poll(Instant now) {
  bool moved = false;
  for_each_channel(sending_channels(), [&](std::size_t c) { moved |= send_batch(now, c); });
  for_each_channel(receiving_channels_, [&](std::size_t c) { moved |= service(now, c); });
  return moved;
}

bool Process::read_journal(const std::function<void(ipc::JournalEntry)>& take) {
  bool has_read = false;
  for (ipc::Lap lap; !lap.is_over() && offence_.empty() && journal_.has_news(); lap.advance()) {
    has_read = true;
    if (auto entry = journal_.read()) take(std::move(*entry));
    if (journal_.garbage().is_excessive()) offence_ = "it wrote garbage into its journal";
  }
  return has_read;
}

bool Process::send(Instant now, std::size_t channel, Bytes record) {
  if (const auto notice = ipc::BypassNotice::parse(record)) {
    return lanes_.take_notice(now, *this, *notice);
  }
  if (!fabric_.send(now, port_of(channel), record)) return false;
  garbage_.inspect(record);
  return true;
}

bool Process::send_batch(Instant now, std::size_t channel) {
  ipc::RingReader& ring = channels_[channel].outgoing;
  ipc::Lap& last_lap = channels_[channel].since_hang_up;
  if (last_lap.is_over()) return false;
  const std::size_t count =
      ring.drain(kBatch, [&](Bytes record) { return send(now, channel, record); });
  if (count == 0) return false;
  if (hung_up_) last_lap.advance(count);
  if (garbage_.is_excessive()) offence_ = "it wrote garbage into its ring";
  if (ring.release() && !presence_.poller_asleep.wake()) wake_thread();
  return true;
}

bool Process::service(Instant now, std::size_t channel) {
  Inbox& inbox = channels_[channel].inbox;
  if (!inbox.is_congested()) return false;
  if (inbox.is_garbled()) offence_ = "it wrote garbage into the ring that it should read";
  const Inbox::Serviced serviced = inbox.service(now);
  has_news_ |= serviced.wrote;
  if (serviced.resume) fabric_.resume(now, port_of(channel), ipc::vl_of_channel(channel));
  return serviced.wrote || serviced.resume;
}

bool Process::admits(std::size_t channel) { return channels_[channel].inbox.admits(); }

Inbox& Process::inbox_for_news(std::size_t channel) {
  if ((receiving_channels_ >> channel & 1) == 0) {
    receiving_channels_ |= 1U << channel;
    shared_.to_process.in_use.store(receiving_channels_, std::memory_order_release);
  }
  has_news_ = true;
  return channels_[channel].inbox;
}

void Process::put(std::size_t channel, const ipc::BypassNotice& notice) {
  if (is_out_of_service()) return;
  // There is no telling what waits in the lane.
  has_one_sided_request_ = true;
  if (!inbox_for_news(channel).put(notice)) offence_ = "it left the daemon's notices unread";
}

bool Process::put(std::size_t channel, wire::Opcode opcode, Bytes packet) {
  has_one_sided_request_ |= ipc::is_one_sided(opcode);
  if (inbox_for_news(channel).put(packet)) return true;
  ++ports_[ipc::port_of_channel(channel) - 1].dropped_while_paused;
  return false;
}

void Process::notify(Instant now) {
  if (std::exchange(has_news_, false)) {
    for_each_channel(receiving_channels_, [&](std::size_t c) { channels_[c].inbox.stamp(now); });
    const bool one_sided = std::exchange(has_one_sided_request_, false);
    if (!presence_.poller_asleep.wake() && presence_.is_urgent(one_sided)) {
      grace_ends_.reset();
      return wake_thread();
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
  grace_ends_ = now + os::at_pace(ipc::kPollerGrace);
}

void Process::wake_thread() {
  if (presence_.thread_asleep.take()) doorbell_.ring();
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
    fabric_.resume(now, port_of(channel), ipc::vl_of_channel(channel));
  });
}

bool Process::has_packets_to_send() const {
  bool any = false;
  for_each_channel(sending_channels(), [&](std::size_t c) {
    any |= !channels_[c].since_hang_up.is_over() && !channels_[c].outgoing.peek().empty();
  });
  return any;
}

bool Process::send_owed_acks(Instant now) {
  if (!program_->fatal.empty() || !offence_.empty()) return true;
  std::array<std::uint8_t, wire::kMaxPacketSize> packet;
  for (const auto records = shared_.owed_acks.used(); next_owed_ack_ < records.size();
       ++next_owed_ack_) {
    const wire::OwedAck& record = records[next_owed_ack_];
    const std::uint8_t port = record.port();
    if (!record.is_owed() || port < 1 || port > ports_.size()) continue;
    const std::size_t size = record.build(packet);
    if (size != 0 && !fabric_.send(now, {adapter_, port}, Bytes{packet}.first(size))) return false;
  }
  return true;
}

}  // namespace ibemu::switchd
