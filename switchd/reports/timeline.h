#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <string>
#include <variant>

#include "fabric/base/readings.h"
#include "fabric/faults/fault.h"

namespace ibemu::switchd {

/// Remembers when the latest faults came into force or were lifted, and the latest sweeps of the
/// built-in subnet manager. It calls nothing but the system's clock, so the fabric may add to it at
/// any time on the daemon's one thread.
class Timeline {
 public:
  static constexpr std::size_t kCapacity = 200;

  struct FaultChange {
    std::string name;
    fabric::FaultKind kind;
    std::string target;
    bool in_force = false;
  };
  using Details = std::variant<FaultChange, fabric::SweepReport>;
  struct Event {
    std::uint64_t id = 0;
    std::chrono::system_clock::time_point time;
    Details details;
  };

  void add(const fabric::Fault& fault, bool in_force);
  void add(const fabric::SweepReport& sweep) { record(sweep); }

  /// Returns the events with the oldest first.
  const std::deque<Event>& events() const { return events_; }

 private:
  void record(Details details);

  std::deque<Event> events_;
  std::uint64_t last_id_ = 0;
};

}  // namespace ibemu::switchd
