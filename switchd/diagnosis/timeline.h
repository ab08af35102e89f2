#pragma once

#include <deque>
#include <variant>

#include "fabric/base/readings.h"
#include "fabric/faults/fault.h"

namespace ibemu::switchd {

/// The latest turns of faults, and sweeps of the built-in subnet manager.
class Timeline {
 public:
  static constexpr std::size_t kCapacity = 200;

  struct FaultTurn {
    std::string name;
    fabric::FaultKind kind;
    std::string target;
    bool in_force = false;
  };
  using Happening = std::variant<FaultTurn, fabric::SweepReport>;

  struct Event {
    std::uint64_t id = 0;
    std::chrono::system_clock::time_point time;
    Happening happening;
  };

  void add(const fabric::Fault& fault, bool in_force);
  void add(const fabric::SweepReport& sweep) { record(sweep); }

  /// Oldest first.
  const std::deque<Event>& events() const { return events_; }

 private:
  void record(Happening happening);

  std::deque<Event> events_;
  std::uint64_t last_id_ = 0;
};

}  // namespace ibemu::switchd
