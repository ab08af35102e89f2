#include "fabric/diagnosis/causes.h"

#include <fmt/core.h>

#include <ranges>

#include "fabric/injection/faults.h"
#include "topology/load.h"
#include "topology/text.h"

namespace ibemu::fabric {

void LidOwners::note(PortId port, const PortAttributes& attributes) {
  if (!attributes.lid.is_unicast()) return;
  const std::size_t count = std::size_t{1} << attributes.lmc;
  by_lid_.resize(std::max(by_lid_.size(), attributes.lid.value + count));
  std::fill_n(by_lid_.begin() + attributes.lid.value, count, port);
}

std::optional<PortId> LidOwners::find(Lid lid) const {
  return lid.value < by_lid_.size() ? by_lid_[lid.value] : std::nullopt;
}

const Fault* power_cut_of(const Fabric& fabric, DeviceId device) {
  return fabric.faults().find_in_force([&](const FaultSpec& spec) {
    return spec.kind == FaultKind::kPowerOff && std::ranges::count(spec.devices, device) != 0;
  });
}

std::string Causes::name(PortId port) const { return name_of(fabric_.topology(), port); }

/// Names a fault in force that passes the test, if there is one.
std::string Causes::blame(const std::function<bool(const FaultSpec&)>& test) const {
  const Fault* fault = fabric_.faults().find_in_force(test);
  return fault != nullptr ? fmt::format(" (fault '{}')", fault->spec.name) : "";
}

// Drops.

/// Damage on a trunk is found before the packet leaves.
PortId Causes::sender_to(PortId where) const {
  const std::optional<PortId> peer = fabric_.peer(where);
  return peer && fabric_.is_local(peer->device) ? *peer : where;
}

std::string Causes::of_drop(PortId where, DropReason reason,
                            const wire::RoutingHeaders& packet) const {
  const auto fault_at = [&](PortId port, FaultKind kind) {
    return blame([&](const FaultSpec& spec) {
      return spec.kind == kind && spec.port == port && spec.selects(packet);
    });
  };
  const auto& [lrh, bth] = packet;
  if (bth.dest_qp.is_management() && !bth.opcode.has(wire::kHasDeth)) {
    return fmt::format("QP {} takes only management datagrams; dest_qp_num may not have been set",
                       bth.dest_qp.value);
  }
  switch (reason) {
    case DropReason::kInjected:
      return "the port loses packets" + fault_at(where, FaultKind::kDrop);
    case DropReason::kBadVcrc:
      return "the cable damages packets, and the VCRC was wrong" +
             fault_at(sender_to(where), FaultKind::kCorrupt);
    case DropReason::kPortNotActive:
      return of_outage(where).value_or("the link went down");
    case DropReason::kNoRoute:
      return of_missing_route(where, lrh.dlid);
    case DropReason::kLifetimeExpired:
      return of_expiry({where, lrh.vl});
    case DropReason::kWrongDlid:
      return fmt::format("that port does not have LID {}", lrh.dlid.value);
    case DropReason::kOverMtu:
      return fmt::format("the packet is larger than the link's MTU of {} bytes",
                         size_of(fabric_.attributes(where).active_mtu));
    case DropReason::kPartitionEnforced:
      return fmt::format("the port does not admit P_Key {:#06x}", bth.pkey.value);
    case DropReason::kBadVl:
      return fmt::format("SL {} has no working VL there", lrh.sl.value);
    case DropReason::kNoSuchQp:
      return fmt::format("LID {} is a switch's, which has no QP {:#x}", lrh.dlid.value,
                         bth.dest_qp.value);
    default:
      return fmt::format("the packet could not be used ({})", name_of(reason));
  }
}

std::optional<std::string> Causes::of_outage(PortId port) const {
  const PortState state = fabric_.attributes(port).state;
  const std::optional<PortId> peer = fabric_.peer(port);
  if (state == PortState::kActive) return std::nullopt;
  if (!peer) return name(port) + " has no cable";
  if (state != PortState::kDown) {
    return fmt::format("{} is in {}, and no subnet manager has activated it", name(port),
                       name_of(state)) +
           blame([](const FaultSpec& spec) { return spec.kind == FaultKind::kSmStop; });
  }
  if (fabric_.is_cut_off(port)) {
    return fmt::format("the trunk between {} and {} is down: site {} does not answer", name(port),
                       name(*peer), fabric_.site_of(peer->device));
  }
  for (const DeviceId device : {port.device, peer->device}) {
    if (const Fault* fault = power_cut_of(fabric_, device)) {
      return fmt::format("{} is powered off (fault '{}')", fabric_.topology().devices[device].name,
                         fault->spec.name);
    }
  }
  return fmt::format("the link between {} and {} is down", name(port), name(*peer)) +
         blame([&](const FaultSpec& spec) {
           return (spec.kind == FaultKind::kLinkDown || spec.kind == FaultKind::kFlap) &&
                  (spec.port == port || spec.port == peer);
         });
}

std::string Causes::of_missing_route(PortId where, Lid dlid) const {
  if (dlid.is_multicast())
    return fmt::format("no port has joined the multicast LID {:#x}", dlid.value);
  const std::optional<PortId> owner = owners_.find(dlid);
  if (!owner) return fmt::format("no port has LID {}", dlid.value);
  const std::string missing =
      fmt::format("{} has no route to {} (LID {})", fabric_.topology().devices[where.device].name,
                  name(*owner), dlid.value);
  if (const auto outage = of_outage(*owner)) return missing + ", since " + *outage;
  constexpr std::size_t kMostNamed = 4;
  const std::vector<PortId> cuts = find_cuts(where.device, *owner);
  std::string text = missing;
  for (const PortId cut : cuts | std::views::take(kMostNamed)) text += ", and " + *of_outage(cut);
  if (cuts.size() > kMostNamed) text += fmt::format(", and {} more", cuts.size() - kMostNamed);
  return text;
}

/// The switches that can be reached from one by working links, as far as this site can see.
std::set<DeviceId> Causes::island_of(DeviceId start) const {
  const std::vector<DeviceSpec>& devices = fabric_.topology().devices;
  std::set<DeviceId> island{start};
  for (std::vector<DeviceId> unexplored{start}; !unexplored.empty();) {
    const DeviceId device = unexplored.back();
    unexplored.pop_back();
    for (const PortId port : ports_of(fabric_.topology(), {device})) {
      const std::optional<PortId> peer = fabric_.peer(port);
      if (!peer || devices[peer->device].kind != DeviceKind::kSwitch ||
          fabric_.attributes(port).state != PortState::kActive)
        continue;
      if (island.insert(peer->device).second) unexplored.push_back(peer->device);
    }
  }
  return island;
}

/// The ports whose links, if they worked, would lead from the island of `from` to that of `to`, or
/// failing those, off it at all.
std::vector<PortId> Causes::find_cuts(DeviceId from, PortId to) const {
  const std::set<DeviceId> here = island_of(from);
  const std::set<DeviceId> there = island_of(fabric_.peer(to).value_or(to).device);
  if (there.contains(from)) return {};
  std::vector<PortId> direct;
  std::vector<PortId> others;
  for (const PortId port : ports_of(fabric_.topology(), {here.begin(), here.end()})) {
    const std::optional<PortId> peer = fabric_.peer(port);
    if (!peer || !fabric_.is_local(port.device) || here.contains(peer->device)) continue;
    if (fabric_.attributes(port).state == PortState::kActive) continue;
    if (there.contains(peer->device)) {
      direct.push_back(port);
    } else if (fabric_.topology().devices[peer->device].kind == DeviceKind::kSwitch) {
      others.push_back(port);
    }
  }
  return direct.empty() ? others : direct;
}

// The way from a port to a LID.

bool Causes::reaches(PortId from, Lid dlid) const {
  const std::optional<PortId> owner = owners_.find(dlid);
  const auto works = [&](PortId port) {
    return fabric_.attributes(port).state == PortState::kActive;
  };
  if (!owner || *owner == from) return owner && works(from);
  const std::vector<VirtualLaneId> lanes = fabric_.route(from, dlid, Sl{});
  return !lanes.empty() && fabric_.peer(lanes.back().port) == owner &&
         std::ranges::all_of(lanes, works, &VirtualLaneId::port);
}

/// Such as "leaf1:3 delays packets (fault 'delay-1')".
std::optional<std::string> Causes::blame_on_route(
    PortId from, Lid dlid, Sl sl, std::string_view deed,
    const std::function<bool(const FaultSpec&)>& test) const {
  for (const VirtualLaneId lane : fabric_.route(from, dlid, sl)) {
    const std::string fault =
        blame([&](const FaultSpec& spec) { return test(spec) && spec.port == lane.port; });
    if (!fault.empty()) return fmt::format("{} {}{}", name(lane.port), deed, fault);
  }
  return std::nullopt;
}

std::optional<std::string> Causes::of_delay(PortId from, Lid dlid, Sl sl, Duration least) const {
  return blame_on_route(from, dlid, sl, "delays packets", [&](const FaultSpec& spec) {
    return (spec.kind == FaultKind::kDelay || spec.kind == FaultKind::kReorder) &&
           spec.delay.mean + spec.delay.jitter >= least;
  });
}

std::optional<std::string> Causes::of_damage(PortId from, Lid dlid) const {
  return blame_on_route(from, dlid, Sl{}, "damages packets", &FaultSpec::caught_by_icrc);
}

std::optional<std::string> Causes::of_missing_manager() const {
  const std::string fault =
      blame([](const FaultSpec& spec) { return spec.kind == FaultKind::kSmStop; });
  return fault.empty() ? std::nullopt
                       : std::optional{"the subnet manager has been stopped" + fault};
}

// Credit.

/// Where a chain of lanes that wait for each other ends: at one lane, or in a loop.
struct Causes::Jam {
  std::vector<VirtualLaneId> lanes;
  Starvation starvation;  ///< Of the first of them.
};

std::string Causes::of_expiry(VirtualLaneId lane) const {
  const std::string expired = "its lifetime ran out";
  const auto starvation = fabric_.starvation(lane);
  return starvation ? expired + ": " + describe(follow(lane, *starvation)) : expired;
}

std::optional<Starvation> Causes::stuck(VirtualLaneId lane) const {
  auto starvation = fabric_.starvation(lane);
  if (starvation && !starvation->is_withheld && now_ - starvation->since < kStuckAfter)
    starvation.reset();
  return starvation;
}

Causes::Jam Causes::follow(VirtualLaneId lane, const Starvation& starvation) const {
  std::vector<VirtualLaneId> chain{lane};
  Starvation last = starvation;
  while (!last.is_withheld && last.waits_for) {
    const auto again = std::ranges::find(chain, *last.waits_for);
    if (again != chain.end()) {
      chain.erase(chain.begin(), again);
      // Wherever the loop was entered, it reads the same.
      std::ranges::rotate(chain, std::ranges::min_element(chain));
      return {chain, *fabric_.starvation(chain.front())};
    }
    chain.push_back(*last.waits_for);
    last = *fabric_.starvation(chain.back());
  }
  return {{chain.back()}, last};
}

std::string Causes::describe(const Jam& jam) const {
  const VirtualLaneId lane = jam.lanes.front();
  const std::string how_long = duration_text(now_ - jam.starvation.since);
  if (jam.lanes.size() > 1) {
    std::string ports;
    for (const VirtualLaneId each : jam.lanes) ports += name(each.port) + " -> ";
    return fmt::format("these ports form a credit loop on VL{}, which has not moved for {}: {}{}",
                       lane.vl.value, how_long, ports, name(lane.port));
  }
  std::string text =
      fmt::format("{} has had no credit on VL{} for {}", name(lane.port), lane.vl.value, how_long);
  if (jam.starvation.host_is_full && !jam.starvation.is_withheld) {
    return text +
           fmt::format(", since a program on {} takes no packets", name(*fabric_.peer(lane.port)));
  }
  return text + blame([&](const FaultSpec& spec) {
           const bool holds_credit =
               spec.kind == FaultKind::kCreditLoss || spec.kind == FaultKind::kDelay;
           return (jam.starvation.is_withheld ? spec.kind == FaultKind::kCreditStall
                                              : holds_credit) &&
                  spec.port == lane.port && spec.covers(lane.vl);
         });
}

std::optional<std::string> Causes::of_stall(PortId from, Lid dlid, Sl sl) const {
  for (const VirtualLaneId lane : fabric_.route(from, dlid, sl)) {
    if (const auto starvation = stuck(lane)) return describe(follow(lane, *starvation));
  }
  return std::nullopt;
}

bool Causes::is_hindered(PortId from, Lid dlid, Sl sl) const {
  // A few delays shorter than this add up to less than the shortest ACK timeout.
  constexpr Duration kLongDelay = std::chrono::milliseconds{4};
  const auto is_jammed = [&](VirtualLaneId lane) {
    const auto starvation = stuck(lane);
    if (!starvation) return false;
    const Jam jam = follow(lane, *starvation);
    return jam.lanes.size() > 1 || jam.starvation.is_withheld || !jam.starvation.host_is_full;
  };
  return fabric_.topology().time_scale || of_delay(from, dlid, sl, kLongDelay) ||
         std::ranges::any_of(fabric_.route(from, dlid, sl), is_jammed);
}

std::vector<std::string> Causes::stalls() const {
  std::map<VirtualLaneId, std::pair<Jam, std::size_t>> jams;
  const auto look_at = [&](VirtualLaneId lane) {
    const auto starvation = stuck(lane);
    if (!starvation || !starvation->has_packets) return;
    const Jam jam = follow(lane, *starvation);
    auto& behind = jams.try_emplace(jam.lanes.front(), jam, 0).first->second.second;
    behind += std::ranges::count(jam.lanes, lane) == 0 ? 1 : 0;
  };
  for (const CableSpec& cable : fabric_.topology().cables) {
    for (std::uint8_t vl = 0; vl < kMaxDataVls; ++vl) {
      look_at({cable.a.port, Vl{vl}});
      look_at({cable.b.port, Vl{vl}});
    }
  }
  std::vector<std::string> lines;
  for (const auto& [first, entry] : jams) {
    const auto& [jam, behind] = entry;
    lines.push_back(describe(jam));
    if (behind == 0) continue;
    lines.back() +=
        fmt::format("; {} more {} behind it", behind, behind == 1 ? "port waits" : "ports wait");
  }
  return lines;
}

}  // namespace ibemu::fabric
