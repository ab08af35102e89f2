#pragma once

#include "fabric/mgmt/sm/lid_registry.h"
#include "fabric/mgmt/sm/smp_queue.h"

namespace ibemu::fabric::sm {

/// The exponent of the longest that a packet is said to live. OpenSM's default.
inline constexpr std::uint8_t kSubnetTimeout = 18;

/// Gives ports their addresses, partitions and lanes, and brings them up.
class PortSetup {
 public:
  PortSetup(const SubnetManagerSpec& spec, SmpQueue& smps);

  /// Takes every port with a link to Armed. `before` is the subnet as the last sweep left it, if
  /// that can be relied on. Returns how many ports had to go without a LID.
  std::size_t configure(Subnet& subnet, const Subnet* before);

  /// Takes the armed ports of switches, or else of adapters, to Active.
  void activate(Subnet& subnet, bool switches);

 private:
  std::vector<PKey> pkeys_of(const Port& port, bool is_manager) const;
  bool enforces_partitions(const Port& port) const;
  void configure_port(Port& port, const wire::PortInfo& found, bool is_new);
  void choose_link_settings(Port& port) const;
  void write_partitions(const Port& port);
  void write_lanes(const Port& port);
  void write(Port& port, PortState state, bool reregister);

  const SubnetManagerSpec& spec_;
  SmpQueue& smps_;
  LidRegistry lids_;
  Subnet::Arbitration arbitration_;
  std::map<Guid, std::vector<PKey>> memberships_;
  bool lists_default_partition_ = false;
};

}  // namespace ibemu::fabric::sm
