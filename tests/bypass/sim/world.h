// What the parts of a run share, and the records against which the roles are checked.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "ipc/bypass/bypass.h"
#include "tests/bypass/sim/run.h"
#include "tests/sim/random.h"
#include "wire/flow.h"
#include "wire/time.h"

namespace ibemu::bypass_sim {

inline void require(bool holds, const char* rule) {
  if (!holds) throw Violation{rule};
}

struct Packet {
  /// Every size fits one cache line of a ring.
  std::size_t size() const { return wire::kMinPacketSize + std::size_t{4} * (number % 8); }

  std::uint32_t flow = 0;  ///< This is an index into World::flows.
  std::uint32_t number = 0;
};

/// A ring to or from the daemon is a queue of these, so that a few records can fill it.
struct Record {
  std::optional<ipc::BypassNotice> notice;
  Packet packet;
};
inline constexpr std::size_t kChannels = 2;
using Queues = std::array<std::deque<Record>, kChannels>;

struct Totals {
  bool operator==(const Totals&) const = default;

  std::uint64_t packets = 0;
  std::uint64_t bytes = 0;
};

/// One flow, and what has really happened to its packets.
struct Traffic {
  /// Checks that the packet is the next, but for any that garbage may have destroyed.
  void note_arrival(std::uint32_t number);
  bool has_all_arrived() const { return may_skip_to(published()); }
  bool may_skip_to(std::uint32_t number) const;
  std::uint32_t published() const { return static_cast<std::uint32_t>(may_be_lost.size()); }

  Flow flow;
  std::size_t writer = 0;
  std::size_t reader = 0;
  std::size_t arrival_channel = 0;
  std::uint32_t goal = 0;         ///< The writer sends this many packets.
  std::vector<bool> may_be_lost;  ///< This has an element for each published packet.
  Instant paused_until;           ///< The program has nothing to send before then.
  std::uint32_t next_to_arrive = 0;
  Totals bypassed;
  Totals counted;  ///< This is what the broker has reported.
};

/// The shared memory of one bypass. Each mapping is a shared_ptr, so a leak shows.
class Memory {
 public:
  explicit Memory(std::uint32_t flow_index);
  Memory(const Memory&) = delete;
  ~Memory();

  ipc::BypassRing& shared() const { return *shared_; }
  /// Fills the ring ahead of the writer with more false records than a reader bears.
  void scribble();

  std::uint32_t flow;
  ipc::BypassId id{};
  std::uint64_t published = 0;
  std::uint64_t received = 0;
  bool is_scribbled = false;
  bool is_open = false;       ///< The reader has been sent kEntered, and not yet kLeft.
  bool is_forbidden = false;  ///< A call that must revoke it has returned.

 private:
  std::unique_ptr<ipc::BypassRing> shared_;
};

/// The settings that a seed draws once for its run.
struct Settings {
  std::size_t queue_capacity = 0;   ///< This is in records, for each queue and for the fabric.
  std::size_t bypass_capacity = 0;  ///< This is in packets.
  std::size_t max_bypasses = 0;
  double offer_loss = 0;
  double revocations = 0;
  double scribbles = 0;
};

struct World {
  World(std::uint64_t seed, Coverage& totals);

  std::uint32_t index_of(const Flow& flow) const;
  /// Returns true with the given probability, but never once the disturbances have ended.
  bool disturbs(double probability) { return is_disturbed && random.chance(probability); }
  /// With the given probability, begins a pause that ends at `until`. Returns whether one lasts.
  bool pauses(Instant& until, double probability, Duration longest);
  /// Returns the memories that anybody still maps.
  std::vector<std::shared_ptr<Memory>> mapped_memories();

  sim::Random random;
  Coverage& coverage;
  Settings settings;
  std::vector<Traffic> flows;
  std::vector<std::weak_ptr<Memory>> memories;
  Instant now;
  bool is_disturbed = true;
};

}  // namespace ibemu::bypass_sim
