#include "fabric/data/vl_arbiter.h"

namespace ibemu::fabric {
namespace {

constexpr std::uint8_t kDefaultWeight = 64;
constexpr std::uint8_t kNoHighLimit = 255;
constexpr unsigned kBlocksPerLimitUnit = 64;

}  // namespace

VlArbiter::VlArbiter() {
  for (std::uint8_t vl = 0; vl < kEntries; ++vl) low_.entries[vl] = {Vl{vl}, kDefaultWeight};
}

wire::VlArbitrationTable VlArbiter::table(Priority priority) const {
  wire::VlArbitrationTable table;
  std::ranges::copy((priority == Priority::kLow ? low_ : high_).entries, table.entries.begin());
  return table;
}

void VlArbiter::set_table(Priority priority, const wire::VlArbitrationTable& table) {
  Level& changed = priority == Priority::kLow ? low_ : high_;
  changed = {};
  std::copy_n(table.entries.begin(), kEntries, changed.entries.begin());
  served_ = 0;
  for (const Level* level : {&low_, &high_}) {
    for (const auto& entry : level->entries) {
      if (entry.weight > 0) served_ |= 1U << entry.vl.value;
    }
  }
}

std::optional<Vl> VlArbiter::choose(const Offers& offers, std::uint8_t high_limit) {
  if (high_limit != kNoHighLimit && high_blocks_ > high_limit * kBlocksPerLimitUnit) {
    high_blocks_ = 0;
    if (const auto vl = low_.choose(offers)) return vl;
  }
  if (const auto vl = high_.choose(offers)) {
    high_blocks_ += offers[vl->value];
    return vl;
  }
  high_blocks_ = 0;
  return low_.choose(offers);
}

std::optional<Vl> VlArbiter::Level::choose(const Offers& offers) {
  // An entry keeps the turn while it has weight left, even for a packet that overdraws it.
  for (std::size_t tried = 0; tried <= kEntries; ++tried) {
    const Vl vl = entries[current].vl;
    if (weight_left > 0 && vl.value < offers.size() && offers[vl.value] > 0) {
      weight_left -= static_cast<int>(offers[vl.value]);
      return vl;
    }
    current = (current + 1) % kEntries;
    weight_left = entries[current].weight;
  }
  return std::nullopt;
}

}  // namespace ibemu::fabric
