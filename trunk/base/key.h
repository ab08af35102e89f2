#pragma once

#include <array>
#include <cstdint>

namespace ibemu::trunk {

/// The secret that the sites of a fabric share, or one that is derived from it.
struct Key {
  static constexpr std::size_t kSize = 32;

  std::array<std::uint8_t, kSize> bytes{};
};

}  // namespace ibemu::trunk
