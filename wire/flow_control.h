// Link flow-control packets (IBA vol. 1, 7.9.4).
#pragma once

#include <array>
#include <tl/expected.hpp>

#include "wire/bytes.h"
#include "wire/drop_reason.h"
#include "wire/types.h"

namespace ibemu::wire {

/// Credit is counted in blocks of this many bytes, by counters of 12 bits.
inline constexpr std::size_t kCreditBlockSize = 64;
inline constexpr unsigned kCreditCounterMask = 0xFFF;
inline constexpr unsigned kMaxCreditBlocks = 2048;

/// What a packet of `size` bytes, LRH through ICRC, costs. Its VCRC takes buffer space too.
constexpr unsigned credit_cost(std::size_t size) {
  return static_cast<unsigned>(divide_rounding_up(size + 2, kCreditBlockSize));
}

struct FlowControl {
  static constexpr std::size_t kSize = 6;
  enum class Op : std::uint8_t { kNormal, kInit };

  Op op = Op::kNormal;
  std::uint16_t fctbs = 0;  ///< Blocks that this port has sent on the VL since the link came up.
  Vl vl;
  std::uint16_t fccl = 0;  ///< The total that the other port may send up to.

  static tl::expected<FlowControl, DropReason> parse(Bytes bytes);
  std::array<std::uint8_t, kSize> serialise() const;

  bool operator==(const FlowControl&) const = default;
};

}  // namespace ibemu::wire
