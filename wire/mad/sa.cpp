#include "wire/mad/sa.h"

namespace ibemu::wire {
namespace {

constexpr std::array<std::uint32_t, 25> kMbpsOfRate{
    0,       0,       2'500,  10'000,  30'000,  5'000,   20'000,   40'000,  60'000,
    80'000,  120'000, 14'000, 56'000,  112'000, 168'000, 25'000,   100'000, 200'000,
    300'000, 28'000,  50'000, 400'000, 600'000, 800'000, 1'200'000};
constexpr std::size_t kSlowest = 2;

}  // namespace

std::uint32_t mbps_of(Rate rate) {
  const auto code = static_cast<std::size_t>(rate);
  return code < kMbpsOfRate.size() ? kMbpsOfRate[code] : 0;
}

Rate rate_at_most(std::uint32_t mbps) {
  std::size_t best = kSlowest;
  for (std::size_t code = kSlowest; code < kMbpsOfRate.size(); ++code) {
    if (kMbpsOfRate[code] <= mbps && kMbpsOfRate[code] > kMbpsOfRate[best]) best = code;
  }
  return static_cast<Rate>(best);
}

}  // namespace ibemu::wire
