#pragma once

#include "fabric/faults/spec.h"
#include "wire/packet.h"

namespace ibemu::fabric {

/// How many a fabric lists, those that have ended included.
inline constexpr std::size_t kMaxFaults = 1024;

/// A fault on a fabric's list, and its decisions.
class Fault {
 public:
  enum class State : std::uint8_t { kWaiting, kActive, kEnded };
  using Id = std::uint32_t;

  Fault(Id number, FaultSpec wanted, std::uint64_t fabric_seed);

  /// Counts an occasion, and decides it. A strike comes with a roll, for the fault's other choices.
  std::optional<std::uint64_t> strike(const wire::RoutingHeaders& packet);
  /// The same, for a flow-control packet.
  bool strike(Vl vl);

  const Id id;
  const FaultSpec spec;
  const std::uint64_t seed;  ///< Its own, so that two kinds on a port strike different packets.
  State state = State::kWaiting;
  std::uint64_t fired = 0;

 private:
  std::optional<std::uint64_t> decide(std::uint64_t flow);

  std::uint64_t occasions_ = 0;
  /// A roll depends on a packet's place in its own flow, so the order in which the packets of
  /// different flows happen to arrive changes no decision. Flows share these counters by hash.
  std::vector<std::uint32_t> occasions_by_flow_;
};

}  // namespace ibemu::fabric
