#include <algorithm>

#include "fabric/routing/fat_tree.h"
#include "fabric/routing/routing.h"

namespace ibemu::fabric::routing {
namespace {

/// A tree that hangs from the top of unicast's hierarchy makes only turns that unicast may make,
/// so the two together add no credit loop.
Hierarchy hierarchy_for(const Graph& graph, const Options& options) {
  if (options.engine == RoutingEngine::kFatTree) {
    if (const auto tree = FatTree::recognise(graph)) return tree->hierarchy();
  }
  return Hierarchy::from_roots(graph, options.root_switches);
}

}  // namespace

std::vector<PortList> multicast_tree(const Wiring& wiring, const Options& options,
                                     std::span<const SwitchPort> members) {
  std::vector<PortList> tree(wiring.switches.size());
  if (members.empty()) return tree;
  const Graph graph(wiring);
  const Search from_root = graph.search(hierarchy_for(graph, options).top_first().first(1));

  std::vector<std::size_t> members_below(graph.size());
  for (const SwitchPort& member : members) {
    tree[member.index].push_back(member.number);
    ++members_below[member.index];
  }
  // Branches grow towards the root until one switch has every member below it.
  for (std::size_t i = from_root.order.size(); i-- > 1;) {
    const SwitchIndex child = from_root.order[i];
    if (members_below[child] == 0 || members_below[child] == members.size()) continue;
    const Edge up = std::ranges::min(graph.edges(child), {},
                                     [&](Edge edge) { return from_root.distance[edge.peer]; });
    tree[child].push_back(up.port);
    tree[up.peer].push_back(up.peer_port);
    members_below[up.peer] += members_below[child];
  }
  for (PortList& ports : tree) {
    std::ranges::sort(ports);
    ports.erase(std::ranges::unique(ports).begin(), ports.end());
  }
  return tree;
}

}  // namespace ibemu::fabric::routing
