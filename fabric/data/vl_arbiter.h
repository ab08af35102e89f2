#pragma once

#include <array>
#include <optional>

#include "wire/mad/tables.h"

namespace ibemu::fabric {

/// Chooses which data VL a port serves next, by weighted round robin on two levels of priority (IBA
/// vol. 1, 7.6.9). Until a manager writes its tables, every VL has the same weight, at low
/// priority. Each port owns one, and it calls nothing. It has no lock: callers serialise it
/// together with the fabric.
class VlArbiter {
 public:
  static constexpr std::size_t kEntries = 8;
  enum class Priority : std::uint8_t { kLow, kHigh };

  /// For each VL, the size in blocks of the packet that it could send now, or zero.
  using Offers = std::array<unsigned, kMaxDataVls>;

  VlArbiter();

  wire::VlArbitrationTable table(Priority priority) const;
  void set_table(Priority priority, const wire::VlArbitrationTable& table);

  /// Returns whether the VL has a weight in either table. If it has none, it can never send.
  bool serves(Vl vl) const { return (served_ >> vl.value & 1) != 0; }

  /// Returns the VL that sends next, and charges it for its packet. Returns nothing if no VL with a
  /// weight has an offer. `high_limit` is PortInfo's VLHighLimit: how many units of 4 KiB may be
  /// sent at high priority before a packet of low priority.
  std::optional<Vl> choose(const Offers& offers, std::uint8_t high_limit);

 private:
  struct Level {
    std::array<wire::VlArbitrationTable::Entry, kEntries> entries{};
    std::size_t current = 0;
    int weight_left = 0;

    std::optional<Vl> choose(const Offers& offers);
  };

  Level low_;
  Level high_;
  /// The blocks sent at high priority since low priority last had a chance.
  unsigned high_blocks_ = 0;
  unsigned served_ = 0xFF;
};

}  // namespace ibemu::fabric
