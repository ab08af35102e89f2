#pragma once

#include <cstdint>
#include <string>

#include "wire/time.h"

namespace ibemu::trunk {

/// Which of a cable's two ends this is.
enum class Side : std::uint8_t { kFirst, kSecond };

/// What identifies one end of a trunk to its peer, and that end's timeout.
struct Identity {
  static constexpr std::size_t kMaxNameSize = 200;
  static constexpr Duration kMinTimeout = std::chrono::milliseconds{10};
  static constexpr Duration kMaxTimeout = std::chrono::hours{1};

  /// The link comes up only if the two ends give the same two names, and different sides.
  std::string fabric;
  /// A name such as "leaf1:3-spine1:1", which detects addresses that were mixed up.
  std::string cable;
  Side side = Side::kFirst;
  /// The link goes down once the peer has been silent for this long. The two ends' values may
  /// differ, since each sends heartbeats at the rate that the other needs.
  Duration timeout = std::chrono::seconds{1};
};

}  // namespace ibemu::trunk
