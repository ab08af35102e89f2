#include "wire/mad/port_info.h"

#include <bit>

namespace ibemu::wire {

LinkSpeed PortInfo::active_speed() const {
  const auto highest = [](unsigned mask, LinkSpeed of_bit0) {
    return static_cast<LinkSpeed>(static_cast<unsigned>(of_bit0) + std::bit_width(mask | 1) - 1);
  };
  return extended_speed != 0 ? highest(extended_speed, LinkSpeed::kFdr)
                             : highest(speed, LinkSpeed::kSdr);
}

}  // namespace ibemu::wire
