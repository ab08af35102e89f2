#include "wire/port.h"

namespace ibemu {
namespace {

struct SpeedTraits {
  std::string_view name;
  std::uint32_t nominal_mbps;  // Both rates are per lane.
  std::uint32_t data_mbps;
};

const SpeedTraits& traits_of(LinkSpeed speed) {
  static constexpr std::array<SpeedTraits, 8> kSpeeds{{
      {"SDR", 2'500, 2'000},
      {"DDR", 5'000, 4'000},
      {"QDR", 10'000, 8'000},
      {"FDR10", 10'000, 10'000},
      {"FDR", 14'000, 13'636},
      {"EDR", 25'000, 25'000},
      {"HDR", 50'000, 50'000},
      {"NDR", 100'000, 100'000},
  }};
  return kSpeeds.at(static_cast<std::size_t>(speed));
}

}  // namespace

std::string_view name_of(PortState state) {
  static constexpr std::array kNames{"Down", "Init", "Armed", "Active"};
  return kNames.at(static_cast<std::size_t>(state) - 1);
}

std::string_view name_of(PhysicalState state) {
  static constexpr std::array kNames{
      "Sleep", "Polling", "Disabled", "PortConfigurationTraining", "LinkUp", "LinkErrorRecovery"};
  return kNames.at(static_cast<std::size_t>(state) - 1);
}

std::string_view name_of(LinkSpeed speed) { return traits_of(speed).name; }

unsigned lane_count(LinkWidth width) {
  switch (width) {
    case LinkWidth::k1x:
      return 1;
    case LinkWidth::k2x:
      return 2;
    case LinkWidth::k4x:
      return 4;
    case LinkWidth::k8x:
      return 8;
    case LinkWidth::k12x:
      return 12;
  }
  return 0;
}

std::uint32_t nominal_rate_mbps(LinkWidth width, LinkSpeed speed) {
  return lane_count(width) * traits_of(speed).nominal_mbps;
}

std::uint32_t data_rate_mbps(LinkWidth width, LinkSpeed speed) {
  return lane_count(width) * traits_of(speed).data_mbps;
}

}  // namespace ibemu
