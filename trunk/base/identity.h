#pragma once

#include <cstdint>
#include <string>

#include "wire/time.h"

namespace ibemu::trunk {

/// Which of its cable's two ends one is.
enum class Side : std::uint8_t { kFirst, kSecond };

/// Who one end of a trunk is, and how patient.
struct Identity {
  static constexpr std::size_t kMaxNameSize = 200;
  static constexpr Duration kMinTimeout = std::chrono::milliseconds{10};
  static constexpr Duration kMaxTimeout = std::chrono::hours{1};

  /// The link comes up only if the two ends give the same two names, and different sides.
  std::string fabric;
  std::string cable;  ///< Such as "leaf1:3-spine1:1". It catches crossed addresses.
  Side side = Side::kFirst;
  /// This much silence takes the link down. The ends may differ: each beats at the other's pace.
  Duration timeout = std::chrono::seconds{1};
};

}  // namespace ibemu::trunk
