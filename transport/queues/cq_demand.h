#pragma once

#include <cstdint>
#include <map>

#include "transport/queues/entry_ring.h"

namespace ibemu::transport {

/// Adds up how many completions the work queues of one CQ could make at once, for the audit. That
/// is all that they were asked to hold, since a flush completes even unsignalled requests. It takes
/// no lock: callers serialise access to an adapter and all its objects.
class CqDemand {
 public:
  /// Makes a work queue count for as long as it lives. An SRQ counts once, however many QPs hold a
  /// share for it.
  class Share {
   public:
    Share(CqDemand& demand, const Slots& queue, std::uint32_t requests);
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;
    ~Share();

   private:
    CqDemand& demand_;
    const Slots& queue_;
    std::uint32_t requests_;
  };

  std::uint64_t requests() const { return requests_; }
  /// Returns true if the demand is above `capacity` for the first time since it had no shares.
  bool newly_exceeds(std::uint32_t capacity);

 private:
  std::map<const Slots*, unsigned> share_counts_;
  std::uint64_t requests_ = 0;
  bool has_exceeded_ = false;
};

}  // namespace ibemu::transport
