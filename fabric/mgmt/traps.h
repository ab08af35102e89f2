#pragma once

#include <map>

#include "fabric/base/timer.h"
#include "fabric/mgmt/management_qps.h"

namespace ibemu::fabric {

/// Sends end ports' traps to their subnet manager, and repeats each until it is repressed.
class Traps {
 public:
  Traps(ManagementQps& qps, Timers& timers) : qps_(qps), timers_(timers) {}

  /// The trap leaves with the next advance, in place of any earlier one of its number.
  /// A port that no manager has configured has nobody to tell.
  void raise(Instant now, Port& end_port, wire::Notice notice);

  /// Returns false if the TrapRepress is not for a trap of ours.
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
