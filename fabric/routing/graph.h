// The wiring in the form that the routing engines search.
#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "fabric/routing/wiring.h"

namespace ibemu::fabric::routing {

/// One direction of a link.
struct Edge {
  SwitchIndex peer = 0;
  std::uint8_t port = 0;
  std::uint8_t peer_port = 0;

  constexpr bool operator==(const Edge&) const = default;
};

inline constexpr std::uint32_t kUnreachable = std::numeric_limits<std::uint32_t>::max();

/// What a breadth-first search found.
struct Search {
  std::vector<SwitchIndex> order;       ///< The switches that were reached, nearest first.
  std::vector<std::uint32_t> distance;  ///< Each switch's distance in hops, or kUnreachable.
};

/// The links and end ports of each switch, as immutable lists. All are ordered by GUID and port, so
/// that routes do not depend on the order of discovery. Any thread may read it.
class Graph {
 public:
  /// `wiring` must outlive the graph.
  explicit Graph(const Wiring& wiring);

  std::size_t size() const { return edges_.size(); }
  std::span<const SwitchIndex> switches() const { return by_guid_; }
  /// Returns the switches that have end ports.
  std::span<const SwitchIndex> leaves() const { return leaves_; }
  std::span<const Edge> edges(SwitchIndex index) const { return edges_[index]; }
  std::span<const EndPort> end_ports(SwitchIndex index) const { return end_ports_[index]; }
  const Switch& operator[](SwitchIndex index) const { return wiring_.switches[index]; }

  /// Searches breadth first from all of `starts` at once.
  Search search(std::span<const SwitchIndex> starts) const;

 private:
  const Wiring& wiring_;
  std::vector<SwitchIndex> by_guid_;
  std::vector<SwitchIndex> leaves_;
  std::vector<std::vector<Edge>> edges_;
  std::vector<std::vector<EndPort>> end_ports_;
};

constexpr unsigned lid_count(const EndPort& port) { return 1U << port.lmc; }

}  // namespace ibemu::fabric::routing
