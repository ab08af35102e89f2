// Tables can deadlock exactly if their channel dependency graph has a cycle (Dally and Seitz,
// 1987).
#include <algorithm>
#include <array>
#include <bitset>
#include <utility>

#include "fabric/routing/graph.h"
#include "fabric/routing/routing.h"

namespace ibemu::fabric::routing {
namespace {

using PortSet = std::bitset<kNoPort + 1>;

/// One direction of a link.
struct Channel {
  SwitchPort from;
  SwitchIndex to = 0;
  PortSet waits_for;  ///< The ports of `to` by which this channel's packets go on.
};

/// The channel dependency graph of a set of routes.
class Dependencies {
 public:
  Dependencies(const Graph& graph, const Routes& routes)
      : graph_(graph), routes_(routes), channel_at_(graph.size()), seen_for_(graph.size()) {
    for (const SwitchIndex index : graph.switches()) {
      channel_at_[index].fill(kNoChannel);
      for (const Edge& edge : graph.edges(index)) {
        channel_at_[index][edge.port] = static_cast<std::uint32_t>(channels_.size());
        channels_.push_back({{index, edge.port}, edge.peer});
      }
    }
  }

  /// Follows the routes to `lid` from every leaf.
  void add(unsigned lid) {
    pending_.assign(graph_.leaves().begin(), graph_.leaves().end());
    for (const SwitchIndex leaf : pending_) seen_for_[leaf] = lid;
    while (!pending_.empty()) {
      const SwitchIndex from = pending_.back();
      pending_.pop_back();
      for (const std::uint8_t port : exits(from, lid)) {
        if (channel_at_[from][port] == kNoChannel) continue;
        Channel& channel = channels_[channel_at_[from][port]];
        for (const std::uint8_t next : exits(channel.to, lid)) channel.waits_for[next] = true;
        if (std::exchange(seen_for_[channel.to], lid) != lid) pending_.push_back(channel.to);
      }
    }
  }

  /// Searches depth first. It keeps a stack of its own, since in a ring the path is as long as the
  /// ring.
  std::vector<SwitchPort> find_cycle() const {
    enum class Mark : std::uint8_t { kNew, kOnPath, kDone };
    std::vector<Mark> marks(channels_.size(), Mark::kNew);
    for (std::uint32_t start = 0; start < channels_.size(); ++start) {
      std::vector<Step> path;
      if (marks[start] == Mark::kNew) path.push_back({start});
      while (!path.empty()) {
        marks[path.back().channel] = Mark::kOnPath;
        const std::uint32_t next = next_dependency(path.back());
        if (next == kNoChannel) {
          marks[path.back().channel] = Mark::kDone;
          path.pop_back();
        } else if (marks[next] == Mark::kOnPath) {
          return ports_of({std::ranges::find(path, next, &Step::channel), path.end()});
        } else if (marks[next] == Mark::kNew) {
          path.push_back({next});
        }
      }
    }
    return {};
  }

 private:
  static constexpr std::uint32_t kNoChannel = kUnreachable;

  struct Step {
    std::uint32_t channel = 0;
    std::size_t edges_tried = 0;
  };

  std::span<const std::uint8_t> exits(SwitchIndex index, unsigned lid) const {
    const SwitchRoutes& table = routes_.switches[index];
    if (lid < table.group_of_lid.size() && table.group_of_lid[lid] != 0) {
      return table.groups[table.group_of_lid[lid]];
    }
    if (lid >= table.port_of_lid.size()) return {};
    return {&table.port_of_lid[lid], 1};
  }

  std::uint32_t next_dependency(Step& step) const {
    const Channel& channel = channels_[step.channel];
    const auto edges = graph_.edges(channel.to);
    while (step.edges_tried < edges.size()) {
      const std::uint8_t port = edges[step.edges_tried++].port;
      if (channel.waits_for[port]) return channel_at_[channel.to][port];
    }
    return kNoChannel;
  }

  std::vector<SwitchPort> ports_of(std::span<const Step> steps) const {
    std::vector<SwitchPort> ports;
    for (const Step& step : steps) ports.push_back(channels_[step.channel].from);
    return ports;
  }

  const Graph& graph_;
  const Routes& routes_;
  std::vector<Channel> channels_;
  std::vector<std::array<std::uint32_t, kNoPort + 1>> channel_at_;
  std::vector<unsigned> seen_for_;  // The LID whose routes last reached each switch.
  std::vector<SwitchIndex> pending_;
};

/// Returns whether two LIDs of one leaf leave every other switch by the same ports, as they do with
/// adaptive routing. Only one of them then needs to be followed.
bool same_exits(const Graph& graph, const Routes& routes, SwitchIndex leaf, unsigned a,
                unsigned b) {
  return std::ranges::all_of(graph.switches(), [&](SwitchIndex index) {
    const SwitchRoutes& table = routes.switches[index];
    if (index == leaf) return true;
    if (std::max(a, b) >= table.group_of_lid.size()) return false;
    return table.group_of_lid[a] == table.group_of_lid[b] &&
           (table.group_of_lid[a] != 0 || table.port_of_lid[a] == table.port_of_lid[b]);
  });
}

}  // namespace

std::vector<SwitchPort> find_credit_loop(const Wiring& wiring, const Routes& routes) {
  const Graph graph(wiring);
  Dependencies dependencies(graph, routes);
  for (const SwitchIndex leaf : graph.leaves()) {
    const unsigned first = graph.end_ports(leaf).front().lid.value;
    for (const EndPort& port : graph.end_ports(leaf)) {
      for (unsigned lid = port.lid.value; lid < port.lid.value + lid_count(port); ++lid) {
        if (lid == first || !same_exits(graph, routes, leaf, first, lid)) dependencies.add(lid);
      }
    }
  }
  return dependencies.find_cycle();
}

}  // namespace ibemu::fabric::routing
