// The tables that a subnet manager writes into ports and switches. Each SMP carries one block.
#pragma once

#include "wire/mad/layout.h"

namespace ibemu::wire {

/// One block of a table: `Count` entries of `Bits` bits each, or of the entry's own width if `Bits`
/// is zero.
template <std::uint16_t Attribute, typename Entry, std::size_t Count, unsigned Bits = 0>
struct TableBlock {
  static constexpr std::uint16_t kAttribute = Attribute;
  static constexpr std::size_t kCount = Count;

  std::array<Entry, Count> entries{};

  /// Returns block `number` of a whole table, with `filler` in the entries past that table's end.
  static TableBlock cut(std::span<const Entry> table, std::size_t number, Entry filler = {}) {
    TableBlock block;
    block.entries.fill(filler);
    table = table.subspan(std::min(number * Count, table.size()));
    std::copy_n(table.begin(), std::min(Count, table.size()), block.entries.begin());
    return block;
  }

  /// Stores this as block `number` of `table`, which is extended with `filler` if it is too short.
  void paste(std::vector<Entry>& table, std::size_t number, Entry filler = {}) const {
    table.resize(std::max(table.size(), (number + 1) * Count), filler);
    std::ranges::copy(entries, table.data() + number * Count);
  }

  static void layout(auto& self, auto& field) { field(self.entries, Bits); }
  bool operator==(const TableBlock&) const = default;
};

using GuidInfo = TableBlock<0x0014, Guid, 8>;

/// The modifier is a switch's port in its high half and the block in its low half.
using PKeyTable = TableBlock<0x0016, PKey, 32>;

/// On a switch the modifier is the input port in bits 8 to 15 and the output port below.
using SlToVlTable = TableBlock<0x0017, Vl, kSlCount, 4>;
/// These bits of the modifier make a Set of an SlToVlTable apply to all of a switch's ports.
inline constexpr std::uint32_t kAllOutputPorts = 1U << 16;
inline constexpr std::uint32_t kAllInputPorts = 1U << 17;

/// The modifier is the block in its high half and a switch's port in its low half.
struct VlArbitrationTable {
  static constexpr std::uint16_t kAttribute = 0x0018;
  static constexpr std::uint32_t kLowPriorityBlock = 1;
  static constexpr std::uint32_t kHighPriorityBlock = 3;

  struct Entry {
    Vl vl;
    std::uint8_t weight = 0;  ///< The VL may send this many blocks of 64 bytes in its turn.
  };
  std::array<Entry, 32> entries{};

  static void layout(auto& self, auto& field) {
    for (auto& entry : self.entries) {
      field.reserved(4);
      field(entry.vl, 4);
      field(entry.weight);
    }
  }
};

/// The output port of each of 64 LIDs.
using LinearForwardingTable = TableBlock<0x0019, std::uint8_t, 64>;
inline constexpr std::uint8_t kNoPort = 0xFF;

/// For each of 32 multicast LIDs, a mask of 16 ports. The modifier's top four bits say which 16.
using MulticastForwardingTable = TableBlock<0x001B, std::uint16_t, 32>;
inline constexpr unsigned kPortsPerMask = 16;
inline constexpr unsigned kMaskPositionShift = 28;

// The specification has no adaptive routing, so these two attributes are ibemu's own. Their numbers
// are in the range for vendors.

/// The port group of each of 32 LIDs. Group 0 leaves the choice to the linear table.
using AdaptiveForwardingTable = TableBlock<0xFFE0, std::uint16_t, 32>;
/// For the port group that the modifier names, whether each port belongs to it.
using AdaptivePortGroup = TableBlock<0xFFE1, bool, 256>;

}  // namespace ibemu::wire
