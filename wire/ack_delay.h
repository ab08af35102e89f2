#pragma once

#include <cstdint>

namespace ibemu {

/// The longest that our adapters take to acknowledge, as an exponent; see exponential_time().
/// This is 268 ms, as on a ConnectX adapter, and time enough for a process to get a core.
/// Programs read it from the device, and the connection manager adds it to a QP's timeout.
inline constexpr std::uint8_t kAckDelay = 16;

}  // namespace ibemu
