// The first half of a routing engine: which hops a packet may take towards a switch.
#pragma once

#include <span>
#include <vector>

#include "fabric/routing/graph.h"

namespace ibemu::fabric::routing {

/// The equally good ways to one destination switch.
struct Paths {
  /// The other switches that can reach the destination. Each comes before all of its next hops.
  std::vector<SwitchIndex> sources;
  std::vector<std::vector<Edge>> next_hops;  ///< For each switch, the edges that it may use.
};

/// Fills `paths` with the shortest paths. It is an argument so that its memory can be reused for
/// the next destination.
void find_shortest_paths(const Graph& graph, SwitchIndex destination, Paths& paths);

/// A ranking of the switches that gives each link an up and a down direction. A path is *legal* if
/// it never goes up after going down, and packets on legal paths cannot wait for each other in a
/// circle. The object is immutable, and its graph must outlive it. Any thread may read it.
class Hierarchy {
 public:
  /// `top_first` lists each switch at most once. Those that it leaves out come last.
  Hierarchy(const Graph& graph, std::vector<SwitchIndex> top_first);

  /// Ranks the switches by their distance from those of `roots` that exist. If none does, it
  /// chooses one root, which leaves a legal path between any two connected switches.
  static Hierarchy from_roots(const Graph& graph, std::span<const Guid> roots);

  std::span<const SwitchIndex> top_first() const { return top_first_; }
  bool leads_down(SwitchIndex from, const Edge& edge) const {
    return rank_[edge.peer] > rank_[from];
  }

  /// Fills `paths` with the shortest legal paths. A switch that has none, such as one spine on its
  /// way to another, gets the shortest path of any kind. Returns false if a leaf needed such a
  /// path.
  bool find_paths(SwitchIndex destination, Paths& paths) const;

 private:
  const Graph& graph_;
  std::vector<SwitchIndex> top_first_;
  std::vector<std::uint32_t> rank_;
};

}  // namespace ibemu::fabric::routing
