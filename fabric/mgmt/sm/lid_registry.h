#pragma once

#include "fabric/mgmt/sm/subnet.h"

namespace ibemu::fabric::sm {

/// Remembers which port has which LID, so that a port that goes away gets the same one back.
class LidRegistry {
 public:
  explicit LidRegistry(std::uint8_t lmc) : lmc_(lmc) {}

  /// A switch's port 0 has one LID, whatever the subnet's LMC.
  std::uint8_t lmc_of(const Port& port) const { return port.node->is_switch() ? 0 : lmc_; }

  /// A LID for each of the subnet's end ports, in their order; zero once there are none left.
  /// A port keeps the one that it has, from whichever manager, unless that clashes.
  std::vector<Lid> assign(const Subnet& subnet);

 private:
  struct Range {
    Lid base;
    unsigned count = 0;
  };

  std::uint8_t lmc_;
  std::map<Guid, Range> remembered_;
};

}  // namespace ibemu::fabric::sm
