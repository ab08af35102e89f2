#include "fabric/data/negotiation.h"

#include <bit>

namespace ibemu::fabric {
namespace {

constexpr std::array kWidestFirst{LinkWidth::k12x, LinkWidth::k8x, LinkWidth::k4x, LinkWidth::k2x,
                                  LinkWidth::k1x};
constexpr std::uint8_t kQdrBit = 4;

/// A mask with a bit for each speed from `first` to `last` that `most` reaches.
std::uint8_t speeds_up_to(LinkSpeed most, LinkSpeed first, LinkSpeed last) {
  const int count = static_cast<int>(std::min(most, last)) - static_cast<int>(first) + 1;
  return count > 0 ? static_cast<std::uint8_t>((1U << count) - 1) : 0;
}

std::uint8_t best_of_both(std::uint8_t ours, std::uint8_t theirs) {
  return std::bit_floor<std::uint8_t>(ours & theirs);
}

}  // namespace

void support_up_to(Port& port, const CableEnd& most) {
  wire::PortInfo& info = port.info;
  info.widths_supported = 0;
  for (const LinkWidth width : kWidestFirst) {
    // Two lanes came with HDR. An older port has them only if it is described so.
    const bool exists = width != LinkWidth::k2x || most.speed >= LinkSpeed::kHdr;
    if (width == most.width || (exists && lane_count(width) < lane_count(most.width))) {
      info.widths_supported |= static_cast<std::uint8_t>(width);
    }
  }
  info.width = most.width;
  info.widths_enabled = info.widths_supported;
  info.speeds_enabled = info.speeds_supported =
      speeds_up_to(most.speed, LinkSpeed::kSdr, LinkSpeed::kQdr);
  info.extended_speeds_enabled = info.extended_speeds_supported =
      speeds_up_to(most.speed, LinkSpeed::kFdr, LinkSpeed::kNdr);
  port.mellanox.speeds_enabled = port.mellanox.speeds_supported =
      speeds_up_to(most.speed, LinkSpeed::kFdr10, LinkSpeed::kFdr10);
}

bool negotiate(Port& port, const Port& peer) {
  wire::PortInfo& info = port.info;
  const auto width = std::ranges::find_if(kWidestFirst, [&](LinkWidth candidate) {
    return (info.widths_enabled & peer.info.widths_enabled & static_cast<unsigned>(candidate)) != 0;
  });
  const std::uint8_t speed = best_of_both(info.speeds_enabled, peer.info.speeds_enabled);
  if (width == kWidestFirst.end() || speed == 0) return false;

  // The faster speeds are agreed on over a link that runs at QDR, so they need that one enabled.
  const bool reaches_qdr = speed == kQdrBit;
  info.width = *width;
  info.speed = speed;
  info.extended_speed =
      reaches_qdr ? best_of_both(info.extended_speeds_enabled, peer.info.extended_speeds_enabled)
                  : 0;
  port.mellanox.speed =
      reaches_qdr && info.extended_speed == 0
          ? best_of_both(port.mellanox.speeds_enabled, peer.mellanox.speeds_enabled)
          : 0;
  return true;
}

}  // namespace ibemu::fabric
