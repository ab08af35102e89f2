#pragma once

#include <algorithm>
#include <chrono>

#include "wire/time.h"

namespace ibemu::transport {

/// How an adapter lengthens the ACK timeouts that programs ask for.
struct TimeoutPolicy {
  /// The specification lets an adapter have a least timeout (IBA vol. 1, 9.7.6.1.3).
  unsigned min_exponent = 0;
  double scale = 1;  ///< The cables are this many times slower than real ones.
  /// Whether the time that a response waits for its turn on the link uses up its requester's
  /// timeout. If not, the requester's Host::may_still_be_queued() covers that time.
  bool queueing_counts = true;

  /// `exponent` is a QP's `timeout` attribute.
  Duration ack_timeout(unsigned exponent) const {
    if (scale == 1) return exponential_time(std::max(exponent, min_exponent));
    const std::chrono::duration<double> longest = std::chrono::years{1};
    const std::chrono::duration<double> scaled =
        exponential_time(std::max(exponent, min_exponent)) * scale;
    return std::chrono::round<Duration>(std::min(scaled, longest));
  }
};

}  // namespace ibemu::transport
