#pragma once

#include <array>
#include <optional>

#include "wire/mad/tables.h"

namespace ibemu::fabric {

/// Chooses which data VL a port serves next: weighted round robin on two levels of priority
/// (IBA vol. 1, 7.6.9). At first every VL has the same weight, at low priority.
class VlArbiter {
 public:
  static constexpr std::size_t kEntries = 8;
  enum class Priority : std::uint8_t { kLow, kHigh };

  /// For each VL, the size in blocks of the packet that it could send now, or zero.
  using Offers = std::array<unsigned, kMaxDataVls>;

  VlArbiter();

  wire::VlArbitrationTable table(Priority priority) const;
  void set_table(Priority priority, const wire::VlArbitrationTable& table);

  /// A VL with no weight in either table never gets a turn.
  bool serves(Vl vl) const { return (served_ >> vl.value & 1) != 0; }

  /// `high_limit` is PortInfo's: how many times 4 KiB may go ahead of a packet of low priority.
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
  unsigned high_blocks_ = 0;  ///< Sent since low priority last had its chance.
  unsigned served_ = 0xFF;
};

}  // namespace ibemu::fabric
