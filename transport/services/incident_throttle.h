#pragma once

#include <array>

#include "transport/base/host.h"

namespace ibemu::transport {

/// Passes incidents on to the host, and thins out those that can come with every packet or call.
class IncidentThrottle {
 public:
  explicit IncidentThrottle(Host& host) : host_(host) {}

  /// A report that is held back adds to the count of the next one like it.
  void report(Instant now, IncidentReport incident);

 private:
  struct Recent {
    std::uint64_t key = 0;
    Instant reported;
    std::uint32_t held_back = 0;
  };

  Host& host_;
  std::array<Recent, 64> recent_;
};

}  // namespace ibemu::transport
