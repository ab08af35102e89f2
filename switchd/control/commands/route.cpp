// A site has only its own switches' tables. So each tells the steps that it would have a packet
// take, wherever that came in, and the one that was asked joins them up.
#include <nlohmann/json.hpp>

#include "os/clock.h"
#include "switchd/control/commands/commands.h"
#include "switchd/control/commands/format.h"
#include "switchd/daemon.h"
#include "switchd/sites/site.h"
#include "topology/load.h"
#include "wire/causes/render.h"

namespace ibemu::switchd::commands {
namespace {

using ipc::Json;

/// Steps go by the name of the port that the packet has just left, and the first by this.
constexpr const char* kStart = "";

struct Journey {
  PortId from;
  PortId to;
  Lid dlid;
  Sl sl;
};

/// A node stands for its first port that has a cable.
PortId end_port(const fabric::Fabric& fabric, const std::string& text) {
  const std::vector<PortId> named = find_ports(fabric.topology(), text);
  const DeviceSpec& device = fabric.topology().devices[named.at(0).device];
  if (device.kind != DeviceKind::kAdapter)
    throw os::Error(EINVAL, device.name + " is not a node; a route runs between two nodes");
  const auto cabled =
      std::ranges::find_if(named, [&](PortId port) { return fabric.peer(port).has_value(); });
  if (cabled == named.end()) throw os::Error(EINVAL, device.name + " has no cable");
  return *cabled;
}

Journey journey_of(const Request& request) {
  const fabric::Fabric& fabric = request.daemon().fabric();
  const PortId from = end_port(fabric, request.text("from"));
  const PortId to = end_port(fabric, request.text("to"));
  const auto sl = request.has("sl") ? request.number("sl", kSlCount - 1) : 0;
  return {from, to, fabric.attributes(to).lid, Sl{static_cast<std::uint8_t>(sl)}};
}

/// The ports by which a packet can set out for a device of this site.
std::vector<PortId> entrances(Daemon& daemon, PortId source) {
  std::vector<PortId> found;
  if (daemon.fabric().is_local(source.device)) found.push_back(source);
  if (daemon.site() == nullptr) return found;
  for (const sites::TrunkEnd& end : daemon.site()->trunks())
    found.push_back(*daemon.fabric().peer(end.port()));
  return found;
}

std::optional<std::string> outage_at(Daemon& daemon, PortId port) {
  const auto outage =
      fabric::Causes{daemon.fabric(), daemon.adapters().lid_owners(), os::now()}.of_outage(port);
  return outage ? std::optional{render(*outage)} : std::nullopt;
}

Json own_steps(Daemon& daemon, const Journey& journey) {
  const fabric::Fabric& fabric = daemon.fabric();
  Json steps = Json::object();
  for (const PortId entrance : entrances(daemon, journey.from)) {
    std::string previous = kStart;
    for (const fabric::VirtualLaneId lane : fabric.route(entrance, journey.dlid, journey.sl)) {
      const std::string port = name_of(fabric.topology(), lane.port);
      if (fabric.is_local(lane.port.device)) {
        const std::optional<std::string> outage = outage_at(daemon, lane.port);
        steps[previous] = outage
                              ? Json{{"outage", *outage}}
                              : Json{{"port", port},
                                     {"peer", name_of(fabric.topology(), *fabric.peer(lane.port))},
                                     {"vl", lane.vl.value}};
      }
      previous = port;
    }
  }
  return steps;
}

/// Why the packet gets no further than `port`, where the tables have no step for it.
std::string dead_end(Daemon& daemon, const Journey& journey, const std::string& port) {
  const fabric::Fabric& fabric = daemon.fabric();
  const std::string goal = name_of(fabric.topology(), journey.to);
  if (fabric.attributes(journey.to).state != PortState::kActive) {
    const bool is_known = fabric.is_local(journey.to.device);
    return is_known ? *outage_at(daemon, journey.to) : goal + " is not Active";
  }
  return fmt::format("{} has no route to LID {} ({})", port.substr(0, port.rfind(':')),
                     journey.dlid.value, goal);
}

/// Adds to `hops`. Returns what stops the packet, or null if it arrives.
Json follow(Daemon& daemon, const Journey& journey, const Json& steps, Json& hops) {
  const fabric::Fabric& fabric = daemon.fabric();
  if (journey.from == journey.to) return nullptr;
  if (!steps.contains(kStart))
    return "site " + fabric.site_of(journey.from.device) + " cannot be reached";
  for (auto step = steps.find(kStart);; step = steps.find(step->at("port"))) {
    if (step == steps.end()) return dead_end(daemon, journey, hops.back().at("peer"));
    if (step->contains("outage")) return step->at("outage");
    if (std::ranges::count(hops, *step) != 0) return "the forwarding tables lead round in a loop";
    hops.push_back(*step);
    if (step->at("peer") == name_of(fabric.topology(), journey.to)) return nullptr;
  }
}

Json describe(Daemon& daemon, const Journey& journey, const Json& steps) {
  const Topology& topology = daemon.fabric().topology();
  Json hops = Json::array();
  const Json obstacle = follow(daemon, journey, steps, hops);
  return {{"from", name_of(topology, journey.from)},
          {"to", name_of(topology, journey.to)},
          {"dlid", journey.dlid.value},
          {"hops", std::move(hops)},
          {"obstacle", obstacle},
          {"adaptive", topology.subnet_manager.adaptive_routing}};
}

}  // namespace

void route(Request& request) {
  const Journey journey = journey_of(request);
  const Json steps = own_steps(request.daemon(), journey);
  request.reply(request.has_connection() ? describe(request.daemon(), journey, steps)
                                         : Json{{"steps", steps}});
}

Json merge_route(const Request& request, const Json& /*own*/, const Json& answers) {
  const Journey journey = journey_of(request);
  Json steps = Json::object();
  for (const Json& answer : answers) steps.update(accepted(answer).at("steps"));
  return describe(request.daemon(), journey, steps);
}

}  // namespace ibemu::switchd::commands
