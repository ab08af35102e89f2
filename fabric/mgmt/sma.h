#pragma once

#include "fabric/mgmt/traps.h"

namespace ibemu::fabric {

/// The subnet management agent of every device (IBA vol. 1, 14.3).
class Sma {
 public:
  Sma(DataPlane& plane, ManagementQps& qps, Timers& timers)
      : plane_(plane), qps_(qps), traps_(qps, timers) {}

  /// Returns false if the MAD is not for the SMA, as SMInfo and traps are not.
  bool handle(Instant now, const ReceivedMad& received);

  void link_changed(Instant now, Port& port);
  void set_is_sm(Instant now, Port& end_port, bool is_sm);

 private:
  enum class Access : std::uint8_t { kFull, kWithoutKey, kNone };
  Access check_mkey(Instant now, const ReceivedMad& received);

  DataPlane& plane_;
  ManagementQps& qps_;
  Traps traps_;
  /// When the M_Key's protection lapses, for ports that have heard only wrong keys of late.
  std::map<PortId, Instant> lease_ends_;
};

}  // namespace ibemu::fabric
