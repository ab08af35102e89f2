// The second half of a routing engine: which of the allowed hops each LID takes.
#include "fabric/routing/routing.h"

#include <algorithm>
#include <array>
#include <map>

#include "fabric/routing/fat_tree.h"

namespace ibemu::fabric::routing {
namespace {

std::size_t table_size(const Graph& graph) {
  std::size_t size = 1;
  for (const SwitchIndex index : graph.switches()) {
    size = std::max<std::size_t>(size, graph[index].lid.value + 1);
    for (const EndPort& port : graph.end_ports(index)) {
      size = std::max<std::size_t>(size, port.lid.value + lid_count(port));
    }
  }
  return size;
}

/// Fills the tables, one destination switch at a time.
class TableBuilder {
 public:
  TableBuilder(const Graph& graph, bool adaptive)
      : graph_(graph), tables_(graph.size()), load_(graph.size()), first_choice_(graph.size()) {
    const std::size_t size = table_size(graph);
    for (SwitchRoutes& table : tables_) {
      table.port_of_lid.assign(size, kNoPort);
      if (!adaptive) continue;
      table.group_of_lid.assign(size, 0);
      table.groups.resize(1);
    }
    if (adaptive) group_numbers_.resize(graph.size());
  }

  /// Routes the LIDs of this switch and its end ports: by `tree` if there is one, else by load.
  void add(SwitchIndex destination, const Paths& paths, const FatTree* tree) {
    const Lid own = graph_[destination].lid;
    set(destination, own.value, 0);
    for (const SwitchIndex from : paths.sources)
      set(from, own.value, paths.next_hops[from][0].port);

    std::uint32_t number = tree != nullptr ? tree->first_number(destination) : 0;
    for (const EndPort& port : graph_.end_ports(destination)) {
      for (unsigned offset = 0; offset < lid_count(port); ++offset) {
        set(destination, port.lid.value + offset, port.attachment.number);
        if (tree != nullptr) {
          route_by_number(port.lid.value + offset, number + offset, paths, *tree);
        } else {
          route_by_load(port, offset, paths);
        }
      }
      ++number;
    }
    if (!group_numbers_.empty()) add_groups(graph_.end_ports(destination), paths);
  }

  std::vector<SwitchRoutes> finish() && {
    // LID 0 is what a port has until it is given one.
    for (SwitchRoutes& table : tables_) table.port_of_lid[0] = kNoPort;
    return std::move(tables_);
  }

 private:
  void set(SwitchIndex index, unsigned lid, std::uint8_t port) {
    tables_[index].port_of_lid[lid] = port;
  }

  void route_by_number(unsigned lid, std::uint32_t number, const Paths& paths,
                       const FatTree& tree) {
    for (const SwitchIndex from : paths.sources) {
      set(from, lid, tree.choose(from, paths.next_hops[from], number).port);
    }
  }

  // A port's load counts the pairs of end ports whose route really crosses it. Counting table
  // entries instead would have every level make the same choice, and leave most cores idle.
  void route_by_load(const EndPort& port, unsigned offset, const Paths& paths) {
    senders_.assign(graph_.size(), 0);
    for (const SwitchIndex from : paths.sources) {
      const auto& hops = paths.next_hops[from];
      const std::size_t senders = senders_[from] + graph_.end_ports(from).size();
      if (offset == 0) {
        first_choice_[from] = senders == 0 ? port.lid.value >> port.lmc : least_loaded(from, hops);
      }
      // A port's further LIDs exist to offer other paths.
      const Edge& hop = hops[(first_choice_[from] + offset) % static_cast<unsigned>(hops.size())];
      set(from, port.lid.value + offset, hop.port);
      load_[from][hop.port] += senders;
      senders_[hop.peer] += senders;
    }
  }

  unsigned least_loaded(SwitchIndex from, std::span<const Edge> hops) const {
    const auto& load = load_[from];
    const auto least = std::ranges::min_element(hops, {}, [&](Edge hop) { return load[hop.port]; });
    return static_cast<unsigned>(least - hops.begin());
  }

  void add_groups(std::span<const EndPort> ports, const Paths& paths) {
    if (ports.empty()) return;
    for (const SwitchIndex from : paths.sources) {
      if (paths.next_hops[from].size() < 2) continue;
      const std::uint16_t group = group_number(from, paths.next_hops[from]);
      for (const EndPort& port : ports) {
        std::fill_n(&tables_[from].group_of_lid[port.lid.value], lid_count(port), group);
      }
    }
  }

  std::uint16_t group_number(SwitchIndex from, std::span<const Edge> hops) {
    PortList ports(hops.size());
    std::ranges::transform(hops, ports.begin(), &Edge::port);
    std::ranges::sort(ports);
    auto& groups = tables_[from].groups;
    const auto [entry, is_new] =
        group_numbers_[from].try_emplace(ports, static_cast<std::uint16_t>(groups.size()));
    if (is_new) groups.push_back(std::move(ports));
    return entry->second;
  }

  const Graph& graph_;
  std::vector<SwitchRoutes> tables_;
  std::vector<std::array<std::size_t, kNoPort>> load_;
  /// For each switch, how many end ports' routes to the current LID enter it.
  std::vector<std::size_t> senders_;
  std::vector<unsigned> first_choice_;  // The hop that each switch took for the base LID.
  std::vector<std::map<PortList, std::uint16_t>> group_numbers_;
};

Routes route_min_hop(const Graph& graph, bool adaptive) {
  TableBuilder builder(graph, adaptive);
  Paths paths;
  for (const SwitchIndex destination : graph.switches()) {
    find_shortest_paths(graph, destination, paths);
    builder.add(destination, paths, nullptr);
  }
  return {std::move(builder).finish()};
}

/// Routes on legal paths only. Returns nothing if two end ports have no legal path between them.
std::optional<Routes> route_within(const Graph& graph, const Hierarchy& hierarchy,
                                   const FatTree* tree, bool adaptive) {
  TableBuilder builder(graph, adaptive);
  Paths paths;
  for (const SwitchIndex destination : graph.switches()) {
    const bool legal = hierarchy.find_paths(destination, paths);
    if (!legal && !graph.end_ports(destination).empty()) return std::nullopt;
    builder.add(destination, paths, tree);
  }
  return Routes{std::move(builder).finish()};
}

Routes fall_back(const Graph& graph, bool adaptive, const std::string& cause) {
  Routes routes = *route_within(graph, Hierarchy::from_roots(graph, {}), nullptr, adaptive);
  routes.warning = cause + "; routing up/down from a single root instead";
  return routes;
}

Routes route_up_down(const Graph& graph, const Options& options) {
  const Hierarchy hierarchy = Hierarchy::from_roots(graph, options.root_switches);
  if (auto routes = route_within(graph, hierarchy, nullptr, options.adaptive)) {
    return std::move(*routes);
  }
  return fall_back(graph, options.adaptive, "some end ports have no root switch in common");
}

Routes route_fat_tree(const Graph& graph, bool adaptive) {
  const auto tree = FatTree::recognise(graph);
  if (!tree) {
    return fall_back(graph, adaptive, "not a fat tree: a cable joins two switches of one level");
  }
  if (auto routes = route_within(graph, tree->hierarchy(), &*tree, adaptive)) {
    return std::move(*routes);
  }
  return fall_back(graph, adaptive, "not a fat tree: two leaves have no switch above them both");
}

}  // namespace

Routes route(const Wiring& wiring, const Options& options) {
  const Graph graph(wiring);
  if (options.engine == RoutingEngine::kUpDown) return route_up_down(graph, options);
  if (options.engine == RoutingEngine::kFatTree) return route_fat_tree(graph, options.adaptive);
  return route_min_hop(graph, options.adaptive);
}

}  // namespace ibemu::fabric::routing
