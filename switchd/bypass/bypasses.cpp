#include "switchd/bypass/bypasses.h"

#include <fmt/core.h>

#include <ranges>

namespace ibemu::switchd {
namespace {

using ipc::BypassNotice;
using ipc::BypassOffer;

/// When there is no room for a lane, those that have carried nothing for this long give way.
constexpr Duration kIdleTime = std::chrono::seconds{1};
constexpr std::size_t kLaneMemory = ipc::Ring::kCapacity;

/// How far a writer's count has risen. It is not trusted never to fall.
std::uint64_t growth_of(const std::atomic<std::uint64_t>& count, std::uint64_t& seen) {
  const std::uint64_t before = seen;
  seen = std::max(seen, count.load(std::memory_order_relaxed));
  return seen - before;
}

}  // namespace

bool Bypasses::take_notice(Instant now, Process& sender, const BypassNotice& notice) {
  const auto entry = grants_.find({&sender, notice.flow});
  if (notice.kind == BypassNotice::Kind::kSpoilt) {
    condemn(sender, notice.lane);
  } else if (entry == grants_.end()) {
    if (notice.kind == BypassNotice::Kind::kWanted) consider(now, sender, notice.flow);
  } else if (notice.lane == entry->second.id) {
    if (notice.kind == BypassNotice::Kind::kEntered) return open(entry->second);
    if (notice.kind == BypassNotice::Kind::kLeft) end(entry);
  }
  return true;
}

// Granting.

void Bypasses::consider(Instant now, Process& writer, const Flow& flow) {
  if (!settings_.enabled || writer.is_out_of_service() || flow.port > ipc::kMaxPorts ||
      flow.vl.value >= kMaxDataVls) {
    return;
  }
  std::optional<fabric::BypassRoute> shortcut = fabric_.find_bypass_route(writer.adapter(), flow);
  if (!shortcut || shortcut->arrival.number > ipc::kMaxPorts) return;
  Process* reader = owner_of_(shortcut->arrival.device, flow.dest_qp);
  if (reader == nullptr || reader->is_out_of_service() || !has_room(now, writer, *reader)) return;
  // Offers would only pile up in front of a process that stands still.
  if (reader->has_unread_packets(now) || writer.has_unread_packets(now)) return;
  try {
    grant(writer, *reader, std::move(*shortcut));
  } catch (const std::system_error&) {
    return;  // With no memory or descriptors to spare, the flow goes on through the daemon.
  }
}

bool Bypasses::has_room(Instant now, const Process& writer, const Process& reader) {
  if ((grants_.size() + 1) * kLaneMemory <= settings_.memory_cap &&
      std::max(ends_held_[&writer], ends_held_[&reader]) < kMaxPerProcess) {
    return true;
  }
  if (now >= next_review_) revoke_idle(now);
  return false;
}

void Bypasses::revoke_idle(Instant now) {
  next_review_ = now + kIdleTime;
  for (Grant& grant : grants_ | std::views::values) {
    settle(grant);
    const std::uint64_t packets = grant.counted.packets;
    if (std::exchange(grant.packets_at_review, packets) == packets) revoke(grant);
  }
}

void Bypasses::grant(Process& writer, Process& reader, fabric::BypassRoute shortcut) {
  const os::FileDescriptor memory = os::create_shared_memory("lane", sizeof(ipc::BypassRing));
  BypassOffer offer{.lane = ipc::BypassId{++last_id_},
                    .flow = shortcut.flow,
                    .role = BypassOffer::Role::kReader,
                    .arrival_port = shortcut.arrival.number};
  Grant made{offer.lane, &writer, &reader, std::move(shortcut), {memory, sizeof(ipc::BypassRing)}};
  if (!reader.bypass_port().offer(offer, memory, writer.bypass_port())) return;

  Grant& grant = grants_.emplace(Key{&writer, offer.flow}, std::move(made)).first->second;
  ++ends_held_[&writer];
  ++ends_held_[&reader];
  all_are_revoked_ = false;
  tell_reader(grant, BypassNotice::Kind::kOffered);
  // A writer that gets no offer never enters, and leaves when the lane is revoked.
  offer.role = BypassOffer::Role::kWriter;
  if (writer.bypass_port().offer(offer, memory, reader.bypass_port())) {
    tell_writer(grant, BypassNotice::Kind::kOffered);
  }
}

/// Returns false while the lane's first packet could overtake one that is in the fabric.
bool Bypasses::open(Grant& grant) {
  if (!grant.entered_at) grant.entered_at = fabric_.serial();
  if (fabric_.holds_packets_before(*grant.entered_at, grant.shortcut)) return false;
  if (!std::exchange(grant.is_open, true)) {
    ++entered_;
    tell_reader(grant, BypassNotice::Kind::kEntered);
  }
  return true;
}

// Taking back.

void Bypasses::revoke(Grant& grant) {
  if (std::exchange(grant.is_revoked, true)) return;
  grant.shared().is_revoked = 1;
  tell_writer(grant, BypassNotice::Kind::kRevoked);
}

/// Either end may have written the garbage, so neither is cut off.
void Bypasses::condemn(const Process& reader, ipc::BypassId lane) {
  for (Grant& grant : grants_ | std::views::values) {
    if (grant.id != lane || grant.reader != &reader) continue;
    warnings_.add(fmt::format("the lane from ({}) to ({}) held garbage, and has been closed",
                              name_of(*grant.writer->program()), name_of(*reader.program())));
    grant.is_open = false;
    revoke(grant);
  }
}

void Bypasses::revoke_all() {
  if (std::exchange(all_are_revoked_, true)) return;
  for (Grant& grant : grants_ | std::views::values) revoke(grant);
}

void Bypasses::revoke_those_to(const Process& reader) {
  for (Grant& grant : grants_ | std::views::values) {
    if (grant.reader != &reader) continue;
    grant.reader = nullptr;
    revoke(grant);
  }
}

void Bypasses::forget(const Process& process) {
  for (auto entry = grants_.begin(); entry != grants_.end();) {
    entry = entry->second.writer == &process ? end(entry) : std::next(entry);
  }
  ends_held_.erase(&process);
}

Bypasses::Grants::iterator Bypasses::end(Grants::iterator entry) {
  Grant& grant = entry->second;
  settle(grant);
  tell_reader(grant, BypassNotice::Kind::kLeft);
  --ends_held_[grant.writer];
  if (grant.reader != nullptr) --ends_held_[grant.reader];
  return grants_.erase(entry);
}

void Bypasses::tell_writer(const Grant& grant, BypassNotice::Kind kind) {
  const Flow& flow = grant.shortcut.flow;
  grant.writer->put(ipc::channel_of(flow.port, flow.vl), {kind, grant.id, flow});
}

void Bypasses::tell_reader(const Grant& grant, BypassNotice::Kind kind) {
  if (grant.reader == nullptr) return;
  const fabric::BypassRoute& way = grant.shortcut;
  grant.reader->put(ipc::channel_of(way.arrival.number, way.arrival_vl), {kind, grant.id});
}

// Counting.

void Bypasses::settle() {
  for (Grant& grant : grants_ | std::views::values) settle(grant);
}

void Bypasses::settle(Grant& grant) {
  const fabric::Tally more{growth_of(grant.shared().packets, grant.counted.packets),
                           growth_of(grant.shared().bytes, grant.counted.bytes)};
  if (more.packets == 0 && more.bytes == 0) return;
  packets_ += more.packets;
  fabric_.count(grant.shortcut, more);
}

bool Bypasses::has_unread_before(const Process& reader, Instant time) const {
  return std::ranges::any_of(grants_ | std::views::values, [&](const Grant& grant) {
    return grant.reader == &reader && grant.is_open &&
           grant.shared().lag.has_unread_before(time, grant.shared().ring.consumed);
  });
}

bool Bypasses::has_read_until(const Process& reader, Instant time) const {
  return std::ranges::all_of(grants_ | std::views::values, [&](const Grant& grant) {
    return grant.reader != &reader || !grant.is_open ||
           grant.shared().lag.has_read_until(time, grant.shared().ring.consumed);
  });
}

Bypasses::Summary Bypasses::summary() {
  const auto is_in_use = [](const Grant& grant) { return grant.is_open && !grant.is_revoked; };
  Summary summary{.in_use = static_cast<std::size_t>(
                      std::ranges::count_if(grants_ | std::views::values, is_in_use)),
                  .memory = grants_.size() * kLaneMemory,
                  .memory_cap = settings_.memory_cap,
                  .entered = entered_,
                  .packets = packets_};
  if (!settings_.enabled) {
    summary.obstacle = "the fabric was started with --no-cut-through";
  } else if (settings_.memory_cap < kLaneMemory) {
    summary.obstacle = "--lane-memory is below the 1 MiB that a lane takes";
  } else {
    summary.obstacle = fabric_.obstacle_to_bypass();
  }
  return summary;
}

}  // namespace ibemu::switchd
