#pragma once

#include "fabric/faults/spec.h"

namespace ibemu::fabric {

inline constexpr std::size_t kMaxScenarioBytes = std::size_t{1} << 20;

/// The faults that a file lists for one run, and the seed for those that have none of their own.
struct Scenario {
  std::optional<std::uint64_t> seed;
  std::vector<FaultSpec> faults;
};

/// Parses the text of a scenario file. Throws a TopologyError of the form "FILE:LINE: cause".
Scenario parse_scenario(const Topology& topology, std::string_view text,
                        std::string_view file_name);

}  // namespace ibemu::fabric
