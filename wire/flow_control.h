// Link flow-control packets (IBA vol. 1, 7.9.4).
#pragma once

#include <array>
#include <tl/expected.hpp>

#include "wire/bytes.h"
#include "wire/drop_reason.h"
#include "wire/types.h"

namespace ibemu::wire {

/// Credit is counted in *blocks* of this many bytes, by counters that wrap at 12 bits.
inline constexpr std::size_t kCreditBlockSize = 64;
inline constexpr unsigned kCreditCounterMask = 0xFFF;
/// The most credit that a receiver may advertise at once.
inline constexpr unsigned kMaxCreditBlocks = 2048;

/// Returns the blocks of credit that a packet uses. `size` runs from its LRH through its ICRC, and
/// the two bytes of the VCRC are added here, since they take buffer space too.
constexpr unsigned credit_cost(std::size_t size) {
  return static_cast<unsigned>(divide_rounding_up(size + 2, kCreditBlockSize));
}

/// A flow-control packet, by which a port tells its peer how much it has sent on one VL and how
/// much it can receive there.
struct FlowControl {
  static constexpr std::size_t kSize = 6;
  enum class Op : std::uint8_t { kNormal, kInit };

  Op op = Op::kNormal;
  /// The blocks that the sender has sent on the VL since the link came up.
  std::uint16_t fctbs = 0;
  Vl vl;
  std::uint16_t fccl = 0;  ///< The value up to which the other port's FCTBS may rise.

  /// Checks the length, the LPCRC and the operand, and decodes the packet.
  static tl::expected<FlowControl, DropReason> parse(Bytes bytes);
  std::array<std::uint8_t, kSize> serialise() const;

  bool operator==(const FlowControl&) const = default;
};

}  // namespace ibemu::wire
