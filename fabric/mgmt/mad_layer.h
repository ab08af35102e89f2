#pragma once

#include <unordered_map>

#include "fabric/mgmt/mad_agent.h"

namespace ibemu::fabric {

class DataPlane;
class ManagementQps;
class Sma;
struct ReceivedMad;

/// Shares each port's QP0 and QP1 among agents: the subnet manager and administrator, the
/// connection manager, and programs that use libibumad. It finds the agent for a response by the
/// transaction ID, and for a request by the class and method.
///
/// The fabric owns it, and it must outlive every agent. It has no lock: callers serialise it
/// together with the fabric.
class MadLayer {
 public:
  MadLayer(DataPlane& plane, ManagementQps& qps, Sma& sma, Timers& timers)
      : plane_(plane), qps_(qps), sma_(sma), timers_(timers) {}

  /// Registers an agent. Returns null if another on that port has registered for one of the same
  /// requests.
  std::unique_ptr<MadAgent> open(const MadAgent::Spec& spec, MadAgent::Client& client);

  /// Sets or clears IsSM in an end port's capabilities, and tells the master subnet manager by a
  /// trap.
  void set_is_sm(Instant now, PortId port, bool is_sm);

  Timers& timers() { return timers_; }

  /// Passes a MAD that the SMA and PMA have not answered to its agent. A Get or Set that has no
  /// agent is answered as unsupported. Only Fabric::advance() calls this.
  void dispatch(Instant now, const ReceivedMad& received);

 private:
  friend MadAgent;

  bool transmit(Instant now, PortId port, const MadAddress& to, Bytes mad);
  void close(const MadAgent& agent);
  MadAgent* addressee(PortId port, const wire::Mad& mad) const;

  DataPlane& plane_;
  ManagementQps& qps_;
  Sma& sma_;
  Timers& timers_;
  std::uint32_t last_id_ = 0;
  std::unordered_map<std::uint32_t, MadAgent*> by_id_;
  std::multimap<PortId, MadAgent*> servers_;  ///< The agents that have registered for requests.
};

}  // namespace ibemu::fabric
