#pragma once

#include <unordered_map>

#include "fabric/mgmt/mad_agent.h"

namespace ibemu::fabric {

class DataPlane;
class ManagementQps;
class Sma;
struct ReceivedMad;

/// Shares each port's QP0 and QP1 among agents: the subnet manager and administrator, the
/// connection manager, and programs that use libibumad. It must outlive them.
class MadLayer {
 public:
  MadLayer(DataPlane& plane, ManagementQps& qps, Sma& sma, Timers& timers)
      : plane_(plane), qps_(qps), sma_(sma), timers_(timers) {}

  /// Returns null if another agent on that port has registered for one of the same requests.
  std::unique_ptr<MadAgent> open(const MadAgent::Spec& spec, MadAgent::Client& client);

  /// Sets or clears IsSM in an end port's capabilities, and tells the master by a trap.
  void set_is_sm(Instant now, PortId port, bool is_sm);

  Timers& timers() { return timers_; }

  /// Hands a MAD that the port's own agents have not answered to whom it belongs.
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
  std::multimap<PortId, MadAgent*> servers_;  ///< Those that receive requests.
};

}  // namespace ibemu::fabric
