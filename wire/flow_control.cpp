#include "wire/flow_control.h"

#include "wire/crc.h"

namespace ibemu::wire {

tl::expected<FlowControl, DropReason> FlowControl::parse(Bytes bytes) {
  if (bytes.size() != kSize) return tl::unexpected{DropReason::kBadLength};
  if (vcrc(bytes.first(4)) != load_le<std::uint16_t>(bytes, 4))
    return tl::unexpected{DropReason::kBadVcrc};
  const auto word = load_be<std::uint32_t>(bytes, 0);
  const auto op = static_cast<Op>(word >> 28);
  if (op > Op::kInit) return tl::unexpected{DropReason::kBadHeader};
  return FlowControl{.op = op,
                     .fctbs = static_cast<std::uint16_t>(word >> 16 & kCreditCounterMask),
                     .vl = Vl{static_cast<std::uint8_t>(word >> 12 & 0xF)},
                     .fccl = static_cast<std::uint16_t>(word & kCreditCounterMask)};
}

std::array<std::uint8_t, FlowControl::kSize> FlowControl::serialise() const {
  std::array<std::uint8_t, kSize> bytes{};
  store_be<2>(bytes, 0, static_cast<unsigned>(op) << 12 | (fctbs & kCreditCounterMask));
  store_be<2>(bytes, 2, vl.value << 12 | (fccl & kCreditCounterMask));
  store_le<2>(bytes, 4, vcrc(Bytes{bytes}.first(4)));
  return bytes;
}

}  // namespace ibemu::wire
