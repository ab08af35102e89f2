#pragma once

#include <map>

#include "fabric/mgmt/management_qps.h"
#include "wire/mad/performance.h"

namespace ibemu::fabric {

/// The performance management agent (PMA) of every device (IBA vol. 1, 16.1). It derives the
/// specification's counters from the data plane's totals, and remembers where each was last
/// cleared. It answers through the management QPs, and has no lock.
class Pma {
 public:
  Pma(DataPlane& plane, ManagementQps& qps) : plane_(plane), qps_(qps) {}

  /// Answers a Get or Set of the performance class, and returns false for any other MAD. Only
  /// Fabric::advance() calls this.
  bool handle(Instant now, const ReceivedMad& received);

  /// Returns each counter's growth since it was last cleared.
  wire::PerformanceCounters read(const Port& port) const;
  void clear(const Port& port);

 private:
  wire::MadStatus access(Port& arrival, const wire::MadHeader& header, MutableBytes data);

  DataPlane& plane_;
  ManagementQps& qps_;
  std::map<PortId, wire::PerformanceCounters> cleared_at_;
};

}  // namespace ibemu::fabric
