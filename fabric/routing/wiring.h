// The switches, links and end ports that a subnet manager has discovered, which is all that the
// routing engines know.
#pragma once

#include <cstdint>
#include <vector>

#include "wire/types.h"

namespace ibemu::fabric::routing {

/// An index into Wiring::switches.
using SwitchIndex = std::uint32_t;

/// A port of a switch, by its number on that switch.
struct SwitchPort {
  SwitchIndex index = 0;
  std::uint8_t number = 0;

  constexpr auto operator<=>(const SwitchPort&) const = default;
};

struct Switch {
  Guid guid;
  Lid lid;  ///< The LID of port 0.
};

/// A port of an adapter or router. It answers to the 2^lmc LIDs from `lid` up.
struct EndPort {
  Guid guid;
  Lid lid;
  std::uint8_t lmc = 0;
  SwitchPort attachment;  ///< The switch port at the other end of its cable.
};

/// A working cable between switches, listed from either end or from both.
struct Link {
  SwitchPort a;
  SwitchPort b;
};

/// The input of a routing engine. Every port in it must already have its LID.
struct Wiring {
  std::vector<Switch> switches;
  std::vector<EndPort> end_ports;
  std::vector<Link> links;
};

}  // namespace ibemu::fabric::routing
