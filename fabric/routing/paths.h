// The first half of a routing engine: which hops a packet may take towards a switch.
#pragma once

#include <span>
#include <vector>

#include "fabric/routing/graph.h"

namespace ibemu::fabric::routing {

/// The equally good ways to one destination switch.
struct Paths {
  /// The other switches that can reach it, each before all of its next hops.
  std::vector<SwitchIndex> sources;
  std::vector<std::vector<Edge>> next_hops;  ///< Of every switch.
};

/// Fills `paths`, whose memory is reused from one destination to the next.
void find_shortest_paths(const Graph& graph, SwitchIndex destination, Paths& paths);

/// A ranking of the switches that gives each link an up and a down direction. Packets that never
/// go up after going down cannot wait for each other in a circle.
class Hierarchy {
 public:
  /// `top_first` lists each switch at most once. Those that it leaves out come last.
  Hierarchy(const Graph& graph, std::vector<SwitchIndex> top_first);

  /// Ranked by distance from those of `roots` that exist. If none does, one root is chosen, which
  /// leaves a legal path between any two connected switches.
  static Hierarchy from_roots(const Graph& graph, std::span<const Guid> roots);

  std::span<const SwitchIndex> top_first() const { return top_first_; }
  bool leads_down(SwitchIndex from, const Edge& edge) const {
    return rank_[edge.peer] > rank_[from];
  }

  /// Fills `paths` with the shortest legal paths. A switch that has none, such as one spine on its
  /// way to another, gets the shortest of all. Returns false if that befell a leaf.
  bool find_paths(SwitchIndex destination, Paths& paths) const;

 private:
  const Graph& graph_;
  std::vector<SwitchIndex> top_first_;
  std::vector<std::uint32_t> rank_;
};

}  // namespace ibemu::fabric::routing
