// Subnets to route, and a packet's walk through the result.
#pragma once

#include <algorithm>
#include <map>
#include <random>

#include "fabric/routing/routing.h"
#include "topology/load.h"

namespace ibemu::fabric::routing {

/// What a subnet manager would discover. Generators list their switches first.
inline Wiring discover(std::string_view generator, std::uint8_t lmc = 0) {
  const Topology topology = generate_topology(generator);
  Wiring wiring;
  std::uint16_t slot = 0;
  const auto next_lid = [&] { return Lid{static_cast<std::uint16_t>(++slot << lmc)}; };
  for (const DeviceSpec& device : topology.devices) {
    if (device.kind == DeviceKind::kSwitch) wiring.switches.push_back({device.guid, next_lid()});
  }
  for (const CableSpec& cable : topology.cables) {
    const SwitchPort far{cable.b.port.device, cable.b.port.number};
    const DeviceSpec& near = topology.devices[cable.a.port.device];
    if (near.kind == DeviceKind::kSwitch) {
      wiring.links.push_back({{cable.a.port.device, cable.a.port.number}, far});
    } else {
      wiring.end_ports.push_back({near.port_guids[0], next_lid(), lmc, far});
    }
  }
  return wiring;
}

/// Connected, with parallel links and links from a switch to itself.
inline Wiring random_wiring(unsigned seed) {
  std::mt19937 random(seed);
  const auto below = [&](std::size_t bound) { return static_cast<SwitchIndex>(random() % bound); };
  const SwitchIndex size = 2 + below(12);
  std::vector<std::uint8_t> used(size);
  const auto plug = [&](SwitchIndex index) { return SwitchPort{index, ++used[index]}; };
  Wiring wiring;
  std::uint16_t lid = 0;
  for (SwitchIndex i = 0; i < size; ++i) {
    wiring.switches.push_back({Guid{random()}, Lid{++lid}});
    if (i != 0) wiring.links.push_back({plug(i), plug(below(i))});
    wiring.end_ports.push_back({Guid{random()}, Lid{++lid}, 0, plug(below(size))});
    if (below(3) != 0) wiring.links.push_back({plug(below(size)), plug(below(size))});
  }
  return wiring;
}

class Walker {
 public:
  explicit Walker(const Wiring& wiring) {
    for (const auto& [a, b] : wiring.links) {
      peers_[a] = b;
      peers_[b] = a;
    }
  }

  std::optional<SwitchPort> peer(SwitchPort port) const {
    const auto found = peers_.find(port);
    return found == peers_.end() ? std::nullopt : std::optional{found->second};
  }

  /// The output ports that a packet takes, up to where it leaves the switches or has circled.
  std::vector<SwitchPort> path(const Routes& routes, SwitchIndex from, Lid lid) const {
    std::vector<SwitchPort> ports;
    for (std::optional at = SwitchPort{from}; at && ports.size() <= routes.switches.size();
         at = peer(ports.back())) {
      ports.push_back({at->index, routes.switches[at->index].port_of_lid.at(lid.value)});
    }
    return ports;
  }

 private:
  std::map<SwitchPort, SwitchPort> peers_;
};

}  // namespace ibemu::fabric::routing
