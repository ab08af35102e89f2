// What a fabric's state says about lost packets and stalled traffic, in plain words.
#pragma once

#include <functional>
#include <set>

#include "fabric/fabric.h"

namespace ibemu::fabric {

class Fault;
struct FaultSpec;

/// The fault that has powered the device off, or null.
const Fault* power_cut_of(const Fabric& fabric, DeviceId device);

/// Remembers which port has had each LID, also after the port has lost it.
class LidOwners {
 public:
  void note(PortId port, const PortAttributes& attributes);
  std::optional<PortId> find(Lid lid) const;

 private:
  std::vector<std::optional<PortId>> by_lid_;
};

/// A lane that has not moved for this long is stuck, and not merely congested.
inline constexpr Duration kStuckAfter = std::chrono::milliseconds{100};

class Causes {
 public:
  Causes(const Fabric& fabric, const LidOwners& owners, Instant now)
      : fabric_(fabric), owners_(owners), now_(now) {}

  /// What follows "dropped at PORT because". It should be asked soon after the drop.
  std::string of_drop(PortId where, DropReason reason, const wire::RoutingHeaders& packet) const;
  /// Why a port carries no data, such as "the link at node2:1 is down". Nothing if it is Active.
  std::optional<std::string> of_outage(PortId port) const;
  /// Why nothing moves from a port to a LID, if some lane on the way is stuck.
  std::optional<std::string> of_stall(PortId from, Lid dlid, Sl sl) const;
  /// Whether the tables and working links lead there, within this site.
  bool reaches(PortId from, Lid dlid) const;
  /// Whether packets on that way are slow or stuck as they could be on hardware: through pacing, a
  /// fault or a credit loop. Waiting for a process to take its packets is none of these.
  bool is_hindered(PortId from, Lid dlid, Sl sl) const;
  /// The faults on that way that can hold packets up for so long, and that flip their bits.
  std::optional<std::string> of_delay(PortId from, Lid dlid, Sl sl, Duration least) const;
  std::optional<std::string> of_damage(PortId from, Lid dlid) const;
  std::optional<std::string> of_missing_manager() const;
  /// Each place at which credit is stuck now. Lanes that only wait behind one are counted with it.
  std::vector<std::string> stalls() const;

 private:
  struct Jam;

  std::string name(PortId port) const;
  std::string blame(const std::function<bool(const FaultSpec&)>& test) const;
  PortId sender_to(PortId where) const;
  std::string of_missing_route(PortId where, Lid dlid) const;
  std::set<DeviceId> island_of(DeviceId start) const;
  std::vector<PortId> find_cuts(DeviceId from, PortId to) const;
  std::optional<std::string> blame_on_route(
      PortId from, Lid dlid, Sl sl, std::string_view deed,
      const std::function<bool(const FaultSpec&)>& test) const;
  std::string of_expiry(VirtualLaneId lane) const;
  std::optional<Starvation> stuck(VirtualLaneId lane) const;
  Jam follow(VirtualLaneId lane, const Starvation& starvation) const;
  std::string describe(const Jam& jam) const;

  const Fabric& fabric_;
  const LidOwners& owners_;
  Instant now_;
};

}  // namespace ibemu::fabric
