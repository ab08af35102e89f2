#include "fabric/routing/fat_tree.h"

#include <algorithm>

namespace ibemu::fabric::routing {

std::optional<FatTree> FatTree::recognise(const Graph& graph) {
  Search levels = graph.search(graph.leaves());
  for (const SwitchIndex index : levels.order) {
    for (const Edge& edge : graph.edges(index)) {
      if (levels.distance[edge.peer] == levels.distance[index]) return std::nullopt;
    }
  }
  std::ranges::sort(levels.order, [&](SwitchIndex a, SwitchIndex b) {
    return std::pair{levels.distance[b], graph[a].guid} <
           std::pair{levels.distance[a], graph[b].guid};
  });
  return FatTree{graph, Hierarchy{graph, std::move(levels.order)}};
}

FatTree::FatTree(const Graph& graph, Hierarchy hierarchy)
    : hierarchy_(std::move(hierarchy)),
      dividers_(graph.size(), 1),
      first_numbers_(graph.size(), kUnreachable) {
  find_dividers(graph);
  number_end_ports(graph);
}

void FatTree::find_dividers(const Graph& graph) {
  constexpr std::uint32_t kBeyondAnyNumber = kFirstMulticastLid.value;
  const auto switches = hierarchy_.top_first();
  for (std::size_t rank = switches.size(); rank-- > 0;) {
    const SwitchIndex child = switches[rank];
    const auto leads_up = [&](const Edge& edge) { return !hierarchy_.leads_down(child, edge); };
    const auto uplinks = std::ranges::count_if(graph.edges(child), leads_up);
    const auto divider =
        std::min(dividers_[child] * static_cast<std::uint32_t>(uplinks), kBeyondAnyNumber);
    for (const Edge& edge : graph.edges(child)) {
      if (leads_up(edge)) dividers_[edge.peer] = std::max(dividers_[edge.peer], divider);
    }
  }
}

// This goes depth first, so that the end ports below any switch have consecutive numbers.
void FatTree::number_end_ports(const Graph& graph) {
  std::vector<SwitchIndex> stack(hierarchy_.top_first().rbegin(), hierarchy_.top_first().rend());
  std::uint32_t next_number = 0;
  while (!stack.empty()) {
    const SwitchIndex index = stack.back();
    stack.pop_back();
    if (first_numbers_[index] != kUnreachable) continue;
    first_numbers_[index] = next_number;
    next_number += static_cast<std::uint32_t>(graph.end_ports(index).size());
    const auto edges = graph.edges(index);
    for (std::size_t i = edges.size(); i-- > 0;) {
      if (hierarchy_.leads_down(index, edges[i])) stack.push_back(edges[i].peer);
    }
  }
}

const Edge& FatTree::choose(SwitchIndex from, std::span<const Edge> hops,
                            std::uint32_t number) const {
  // Among parallel links down, the lower switch's digit decides, as it does on the way up.
  const SwitchIndex lower = hierarchy_.leads_down(from, hops[0]) ? hops[0].peer : from;
  return hops[number / dividers_[lower] % static_cast<std::uint32_t>(hops.size())];
}

}  // namespace ibemu::fabric::routing
