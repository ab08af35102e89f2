// The bypass handshake in virtual time: the product's three state machines and real bypass rings,
// among three simulated processes and a daemon that take turns in an order drawn from a seed.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <stdexcept>

namespace ibemu::bypass_sim {

/// Its text is the rule that a run has broken.
struct Violation : std::logic_error {
  using logic_error::logic_error;
};

inline constexpr std::size_t kProcesses = 3;

struct Death {
  enum class Kind : std::uint8_t {
    kProcessKilled,  ///< The daemon still reads what the process has left in its rings.
    kProcessCutOff,  ///< The daemon reads no more of it.
    kDaemonKilled,
  };
  Kind kind{};
  std::size_t process = 0;
  std::uint64_t step = 0;  ///< Up to this step, the run is the same as one without a death.
};

/// The rare turns that the seeds have to reach.
enum class Event : std::uint8_t {
  kOfferRefused,
  kOfferLost,
  kOfferWhileDeclining,
  kEnteredHadNoRoom,
  kLeftHadNoRoom,
  kCorruptHadNoRoom,
  kBypassFull,
  kLeftStoppedReader,
  kLeftOnFlag,
  kRevokedInMidPacket,
  kRevokedWhileEntering,
  kRevokedAsIdle,
  kOvertakenRevocation,
  kRevocationWhileDeclining,
  kForgedNotice,
  kCount,
};

/// How often runs have found a role in each state. The index is the value of its State.
struct StateCounts {
  std::array<std::uint64_t, 5> writer{};
  std::array<std::uint64_t, 4> broker{};
  std::array<std::uint64_t, 4> reader{};
};

struct Coverage {
  std::uint64_t& operator[](Event event) { return events[static_cast<std::size_t>(event)]; }

  std::array<std::uint64_t, static_cast<std::size_t>(Event::kCount)> events{};
  /// For each Death::Kind, the states in which such a death has found the roles that it concerns.
  std::array<StateCounts, 3> at_death;
  std::uint64_t bypassed_packets = 0;
};

/// Runs random traffic under random disturbances, lets it come to rest, and checks the result.
/// Returns the number of steps, and adds to `coverage`. Throws Violation.
std::uint64_t run(std::uint64_t seed, std::optional<Death> death, Coverage& coverage);

}  // namespace ibemu::bypass_sim
