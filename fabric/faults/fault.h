#pragma once

#include "fabric/faults/spec.h"
#include "wire/packet.h"

namespace ibemu::fabric {

/// A fabric lists at most this many faults, including those that have ended.
inline constexpr std::size_t kMaxFaults = 1024;

/// A fault on a fabric's list. It decides, from its seed, which packets it fires on. Faults owns it
/// and sets its state. It calls nothing, and is serialised with the rest of the fabric.
class Fault {
 public:
  enum class State : std::uint8_t { kWaiting, kActive, kEnded };
  using Id = std::uint32_t;

  Fault(Id number, FaultSpec wanted, std::uint64_t fabric_seed);

  /// Decides whether the fault fires on this packet, and counts that. If it does, the result is a
  /// roll (see wire/chance.h) for its other choices, such as the length of a delay.
  std::optional<std::uint64_t> try_fire(const wire::RoutingHeaders& packet);
  /// Decides whether the fault fires on a flow-control packet or a stall of this VL, and counts
  /// that.
  bool try_fire(Vl vl);

  const Id id;
  const FaultSpec spec;
  /// This is mixed from the kind and the port, so that two faults with one seed fire on different
  /// packets.
  const std::uint64_t seed;
  State state = State::kWaiting;
  std::uint64_t fired = 0;

 private:
  std::optional<std::uint64_t> decide(std::uint64_t flow);

  std::uint64_t occasions_ = 0;
  /// A roll depends on a packet's place in its own flow, so the order in which different flows'
  /// packets happen to arrive changes no decision. Flows share these counters by hash.
  std::vector<std::uint32_t> occasions_by_flow_;
};

}  // namespace ibemu::fabric
