#include "fabric/routing/graph.h"

#include <algorithm>
#include <numeric>

namespace ibemu::fabric::routing {

Graph::Graph(const Wiring& wiring)
    : wiring_(wiring),
      by_guid_(wiring.switches.size()),
      edges_(wiring.switches.size()),
      end_ports_(wiring.switches.size()) {
  const auto guid_of = [&](SwitchIndex index) { return wiring.switches[index].guid; };
  std::iota(by_guid_.begin(), by_guid_.end(), 0);
  std::ranges::sort(by_guid_, {}, guid_of);

  for (const auto& [a, b] : wiring.links) {
    if (a.index == b.index) continue;  // A cable from a switch to itself leads nowhere.
    edges_[a.index].push_back({b.index, a.number, b.number});
    edges_[b.index].push_back({a.index, b.number, a.number});
  }
  for (const EndPort& port : wiring.end_ports) end_ports_[port.attachment.index].push_back(port);

  for (const SwitchIndex index : by_guid_) {
    auto& edges = edges_[index];
    std::ranges::sort(edges, {},
                      [&](Edge edge) { return std::pair{guid_of(edge.peer), edge.port}; });
    edges.erase(std::ranges::unique(edges).begin(), edges.end());
    std::ranges::sort(end_ports_[index], {}, &EndPort::attachment);
    if (!end_ports_[index].empty()) leaves_.push_back(index);
  }
}

Search Graph::search(std::span<const SwitchIndex> starts) const {
  Search found{{starts.begin(), starts.end()}, std::vector(size(), kUnreachable)};
  for (const SwitchIndex start : starts) found.distance[start] = 0;
  for (std::size_t next = 0; next < found.order.size(); ++next) {
    const SwitchIndex from = found.order[next];
    for (const Edge& edge : edges_[from]) {
      if (found.distance[edge.peer] != kUnreachable) continue;
      found.distance[edge.peer] = found.distance[from] + 1;
      found.order.push_back(edge.peer);
    }
  }
  return found;
}

}  // namespace ibemu::fabric::routing
