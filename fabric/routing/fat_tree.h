#pragma once

#include <optional>
#include <vector>

#include "fabric/routing/paths.h"

namespace ibemu::fabric::routing {

/// Destination-modulo-k routing (Zahavi, "D-Mod-K routing providing non-blocking traffic for shift
/// permutations on real life fat trees", 2010). End ports are numbered along the leaves, and each
/// level picks its link by the next digit of that number. So all traffic to one end port comes down
/// one path, which in a full tree it shares with no other. The object is immutable, and its graph
/// must outlive it. Any thread may read it.
class FatTree {
 public:
  /// Returns nothing if the graph is not a tree of levels, that is if a link joins two switches
  /// that are equally far from the nearest leaf.
  static std::optional<FatTree> recognise(const Graph& graph);

  const Hierarchy& hierarchy() const { return hierarchy_; }
  /// Returns the number of the first end port on this switch.
  std::uint32_t first_number(SwitchIndex index) const { return first_numbers_[index]; }
  /// Returns the one of `hops` by which `from` sends to the end port with this number.
  const Edge& choose(SwitchIndex from, std::span<const Edge> hops, std::uint32_t number) const;

 private:
  FatTree(const Graph& graph, Hierarchy hierarchy);
  void find_dividers(const Graph& graph);
  void number_end_ports(const Graph& graph);

  Hierarchy hierarchy_;
  std::vector<std::uint32_t> dividers_;  // The place value of each switch's digit.
  std::vector<std::uint32_t> first_numbers_;
};

}  // namespace ibemu::fabric::routing
