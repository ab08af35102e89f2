#pragma once

#include <map>

#include "fabric/base/timer.h"
#include "fabric/mgmt/management_qps.h"

namespace ibemu::fabric {

/// Sends end ports' traps to their subnet manager through the management QPs, and repeats each
/// until it is repressed or its tries run out. It sends only from its timers, and has no lock.
class Traps {
 public:
  Traps(ManagementQps& qps, Timers& timers) : qps_(qps), timers_(timers) {}

  /// Schedules a trap for the next Fabric::advance(), in place of any earlier one with the same
  /// number from that port. Does nothing if no manager has given the port an SM LID.
  void raise(Instant now, Port& end_port, wire::Notice notice);

  /// Stops repeating the trap that a TrapRepress names. Returns false if no such trap is pending.
  bool repress(const Port& end_port, std::uint64_t transaction);

 private:
  using Key = std::pair<PortId, wire::Notice::Trap>;
  struct Pending {
    Pending(Timers& timers, Timer::Action action) : timer(timers, std::move(action)) {}

    wire::Mad mad{};
    unsigned tries_left = 0;
    Timer timer;
  };

  void send(Instant now, Port& end_port, const Key& key);

  ManagementQps& qps_;
  Timers& timers_;
  std::map<Key, Pending> pending_;
  std::uint32_t last_transaction_ = 0;
};

}  // namespace ibemu::fabric
