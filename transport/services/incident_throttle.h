#pragma once

#include <array>
#include <cstdint>

#include "wire/causes/incident.h"
#include "wire/time.h"

namespace ibemu::transport {

/// Thins out the incidents that can come with every packet or call, to one of a kind in each
/// kIncidentInterval. It calls nothing, and its owner serialises access.
class IncidentThrottle {
 public:
  /// Returns true if the incident is to be reported. Its count then includes those of the ones like
  /// it that have been held back.
  bool admit(Instant now, IncidentReport& incident);

 private:
  struct Recent {
    std::uint64_t key = 0;
    Instant reported;
    std::uint32_t held_back = 0;
  };

  std::array<Recent, 64> recent_;  ///< This is a hash table, in which a collision evicts.
};

}  // namespace ibemu::transport
