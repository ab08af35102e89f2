#include "provider/bypass/outbound.h"

#include "ipc/control/adapter_client.h"
#include "os/waiting/adaptive_wait.h"

namespace ibemu::provider {
namespace {

using Kind = ipc::BypassNotice::Kind;

/// The daemon says nothing when it refuses, and its reason may pass.
constexpr unsigned kPacketsBeforeAskingAgain = 256;
/// With more flows than this, those without a lane are forgotten.
constexpr std::size_t kMaxRoutes = 4096;

std::size_t channel_of(const Flow& flow) { return ipc::channel_of(flow.port, flow.vl); }

void add_to(std::atomic<std::uint64_t>& own_count, std::uint64_t more) {
  own_count.store(own_count.load(std::memory_order_relaxed) + more, std::memory_order_relaxed);
}

}  // namespace

Outbound::Route& Outbound::route_of(Flow flow) {
  latest_flow_ = flow;
  // A block of numbers belongs to one process, so its QPs can share a lane.
  flow.dest_qp = ipc::AdapterClient::block_of(flow.dest_qp);
  if (routes_.size() > kMaxRoutes) {
    std::erase_if(routes_,
                  [](const auto& entry) { return !entry.second.lane && !entry.second.leaving; });
  }
  return *(current_ = &routes_.try_emplace(flow, flow).first->second);
}

// Packets.

MutableBytes Outbound::reserve(Instant now, const Flow& flow, std::size_t spare) {
  Route& route = current_ != nullptr && latest_flow_ == flow ? *current_ : route_of(flow);
  Writer*& full = full_lanes_[channel_of(flow)] = nullptr;
  if (Writer* lane = lane_to_take(route)) {
    if (const MutableBytes slot = lane->ring.reserve(spare); !slot.empty()) return slot;
    // The daemon has room for the packets of a process that stands still.
    if (!lane->standstill.has_lasted(now, lane->ring.consumed())) {
      full = lane;
      return {};
    }
    leave(route, lane->end.offer.lane);
  }
  return has_left(route) ? uplink_.ring(flow).reserve(spare) : MutableBytes{};
}

Outbound::Writer* Outbound::lane_to_take(Route& route) {
  Writer* lane = route.lane.get();
  if (lane == nullptr) return nullptr;
  const ipc::BypassRing& shared = lane->end.shared();
  if (shared.is_revoked.load(std::memory_order_relaxed) != 0) {
    leave(route, lane->end.offer.lane);
    return nullptr;
  }
  lane->has_entered =
      lane->has_entered || (shared.reader_is_ready != 0 &&
                            uplink_.send({Kind::kEntered, lane->end.offer.lane, route.flow}));
  return lane->has_entered ? lane : nullptr;
}

void Outbound::publish(std::size_t size) {
  Route& route = *current_;
  if (route.lane && route.lane->has_entered) return publish(*route.lane, size);
  uplink_.publish(route.flow, size);
  if (route.lane || --route.until_asking != 0) return;
  route.until_asking = kPacketsBeforeAskingAgain;
  if (route.flow.dlid.is_unicast()) uplink_.send({.kind = Kind::kWanted, .flow = route.flow});
}

void Outbound::publish(Writer& lane, std::size_t size) {
  add_to(lane.end.shared().packets, 1);
  add_to(lane.end.shared().bytes, size);
  lane.has_one_sided_request |= ipc::is_one_sided(lane.ring.reserved());
  lane.ring.publish(size);
  if (!std::exchange(lane.has_news, true)) with_news_.push_back(&lane);
}

// Waking.

bool Outbound::notify(Instant now) {
  if (with_news_.empty()) return false;
  std::atomic_thread_fence(std::memory_order_seq_cst);
  bool is_in_the_way = false;
  for (Writer* lane : with_news_) {
    lane->has_news = false;
    is_in_the_way |= lane->end.neighbour->alert(std::exchange(lane->has_one_sided_request, false));
    lane->end.shared().lag.stamp(now, lane->ring);
  }
  with_news_.clear();
  return is_in_the_way;
}

void Outbound::review(Instant now) {
  while (!leaving_.empty() && has_left(*leaving_.back())) continue;
  if (now < next_review_) return;
  next_review_ = now + os::at_pace(ipc::kPollerGrace);
  for (const Writer* lane : writers_) {
    if (lane->end.shared().lag.has_unread_before(now - os::at_pace(ipc::kPollerGrace),
                                                 lane->ring.consumed())) {
      lane->end.neighbour->wake();
    }
  }
}

bool Outbound::await_room(std::size_t channel, std::size_t spare) {
  Writer* lane = full_lanes_[channel];
  if (lane == nullptr) {
    return uplink_.ring({.port = ipc::port_of_channel(channel), .vl = ipc::vl_of_channel(channel)})
        .await_room(spare);
  }
  lane->end.neighbour->wake();
  return lane->ring.await_room(spare);
}

Deadline Outbound::deadline(std::size_t channel) const {
  const Writer* lane = full_lanes_[channel];
  return lane != nullptr ? Deadline{lane->standstill.deadline()} : std::nullopt;
}

// Getting lanes, and giving them up.

void Outbound::add(BypassEnd end) {
  Route& route = route_of(end.offer.flow);
  route.lane = std::make_unique<Writer>(Writer{std::move(end)});
  writers_.push_back(route.lane.get());
}

void Outbound::revoke(const ipc::BypassNotice& notice) {
  // If this end is gone already, the daemon hears so twice. If it never came, it still has to.
  Route& route = route_of(notice.flow);
  if (route.lane ? route.lane->end.offer.lane == notice.lane : !route.leaving)
    leave(route, notice.lane);
}

void Outbound::leave(Route& route, ipc::BypassId lane) {
  if (Writer* gone = route.lane.get()) {
    std::erase(writers_, gone);
    std::erase(with_news_, gone);
    std::ranges::replace(full_lanes_, gone, nullptr);
    route.lane.reset();
  }
  route.until_asking = kPacketsBeforeAsking;
  if (!std::exchange(route.leaving, lane)) leaving_.push_back(&route);
}

bool Outbound::has_left(Route& route) {
  if (!route.leaving) return true;
  if (!uplink_.send({Kind::kLeft, *route.leaving, route.flow})) return false;
  route.leaving.reset();
  std::erase(leaving_, &route);
  return true;
}

}  // namespace ibemu::provider
