#include "fabric/data/negotiation.h"

#include <bit>

namespace ibemu::fabric {
namespace {

constexpr std::array kWidestFirst{LinkWidth::k12x, LinkWidth::k8x, LinkWidth::k4x, LinkWidth::k2x,
                                  LinkWidth::k1x};
constexpr std::uint8_t kQdrBit = 4;

/// Returns a mask with a bit for each speed from `first` to `last` that does not exceed `most`.
std::uint8_t speeds_up_to(LinkSpeed most, LinkSpeed first, LinkSpeed last) {
  const int count = static_cast<int>(std::min(most, last)) - static_cast<int>(first) + 1;
  return count > 0 ? static_cast<std::uint8_t>((1U << count) - 1) : 0;
}

LinkModes modes_up_to(LinkRate most) {
  LinkModes modes{
      .speeds = speeds_up_to(most.speed, LinkSpeed::kSdr, LinkSpeed::kQdr),
      .extended_speeds = speeds_up_to(most.speed, LinkSpeed::kFdr, LinkSpeed::kNdr),
      .mellanox_speeds = speeds_up_to(most.speed, LinkSpeed::kFdr10, LinkSpeed::kFdr10)};
  for (const LinkWidth width : kWidestFirst) {
    // The width 2x came with HDR, so a slower port has it only if the topology says so.
    const bool exists = width != LinkWidth::k2x || most.speed >= LinkSpeed::kHdr;
    if (width == most.width || (exists && lane_count(width) < lane_count(most.width))) {
      modes.widths |= static_cast<std::uint8_t>(width);
    }
  }
  return modes;
}

std::optional<LinkWidth> widest_of(unsigned widths) {
  const auto* const found = std::ranges::find_if(
      kWidestFirst, [&](LinkWidth width) { return (widths & static_cast<unsigned>(width)) != 0; });
  return found == kWidestFirst.end() ? std::nullopt : std::optional{*found};
}

std::uint8_t fastest_of(unsigned speeds) {
  return static_cast<std::uint8_t>(std::bit_floor(speeds));
}

}  // namespace

LinkModes supported_by(const Port& port) {
  return {port.info.widths_supported, port.info.speeds_supported,
          port.info.extended_speeds_supported, port.mellanox.speeds_supported};
}

void support(Port& port, const LinkModes& modes) {
  wire::PortInfo& info = port.info;
  info.width = *widest_of(modes.widths);
  info.widths_supported = modes.widths;
  info.speeds_supported = modes.speeds;
  info.extended_speeds_supported = modes.extended_speeds;
  port.mellanox.speeds_supported = modes.mellanox_speeds;
  enable(port, modes);
}

void enable(Port& port, const LinkModes& modes) {
  port.info.widths_enabled = modes.widths;
  port.info.speeds_enabled = modes.speeds;
  port.info.extended_speeds_enabled = modes.extended_speeds;
  port.mellanox.speeds_enabled = modes.mellanox_speeds;
}

LinkModes offered_by(const Port& port) {
  LinkModes modes = modes_up_to(port.cable_limit);
  modes.widths &= port.info.widths_enabled;
  modes.speeds &= port.info.speeds_enabled;
  modes.extended_speeds &= port.info.extended_speeds_enabled;
  modes.mellanox_speeds &= port.mellanox.speeds_enabled;
  return modes;
}

void support_up_to(Port& port, LinkRate most) { support(port, modes_up_to(most)); }

bool negotiate(Port& port, const Port& peer) {
  wire::PortInfo& info = port.info;
  const LinkModes own = offered_by(port);
  const auto width = widest_of(own.widths & peer.info.widths_enabled);
  const std::uint8_t speed = fastest_of(own.speeds & peer.info.speeds_enabled);
  if (!width || speed == 0) return false;

  // The faster speeds are agreed on over a link that runs at QDR, so they need that one enabled.
  info.width = *width;
  info.speed = speed;
  info.extended_speed = port.mellanox.speed = 0;
  if (speed != kQdrBit) return true;
  info.extended_speed = fastest_of(own.extended_speeds & peer.info.extended_speeds_enabled);
  if (info.extended_speed != 0) return true;
  port.mellanox.speed = fastest_of(own.mellanox_speeds & peer.mellanox.speeds_enabled);
  return true;
}

}  // namespace ibemu::fabric
