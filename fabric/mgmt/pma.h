#pragma once

#include <map>

#include "fabric/mgmt/management_qps.h"
#include "wire/mad/performance.h"

namespace ibemu::fabric {

/// The performance management agent of every device (IBA vol. 1, 16.1).
class Pma {
 public:
  Pma(DataPlane& plane, ManagementQps& qps) : plane_(plane), qps_(qps) {}

  /// Returns false if the MAD is not a request to the PMA.
  bool handle(Instant now, const ReceivedMad& received);

  /// Since each was last cleared.
  wire::PerformanceCounters read(const Port& port) const;
  void clear(const Port& port);

 private:
  wire::MadStatus access(Port& arrival, const wire::MadHeader& header, MutableBytes data);

  DataPlane& plane_;
  ManagementQps& qps_;
  std::map<PortId, wire::PerformanceCounters> cleared_at_;
};

}  // namespace ibemu::fabric
