#pragma once

#include <cstdint>

namespace ibemu {

/// The longest time that an ibemu adapter takes to acknowledge a request, as an exponent for
/// exponential_time(). It is 268 ms, as on a ConnectX adapter, which leaves the responding process
/// time to be scheduled. Programs read it as `local_ca_ack_delay`, and the connection manager adds
/// it to a QP's timeout.
inline constexpr std::uint8_t kAckDelay = 16;

}  // namespace ibemu
