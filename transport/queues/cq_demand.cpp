#include "transport/queues/cq_demand.h"

#include <utility>

namespace ibemu::transport {

CqDemand::Share::Share(CqDemand& demand, const Slots& queue, std::uint32_t requests)
    : demand_(demand), queue_(queue), requests_(requests) {
  if (demand_.share_counts_[&queue_]++ == 0) demand_.requests_ += requests_;
}

CqDemand::Share::~Share() {
  const auto count = demand_.share_counts_.find(&queue_);
  if (--count->second != 0) return;
  demand_.share_counts_.erase(count);
  demand_.requests_ -= requests_;
  if (demand_.share_counts_.empty()) demand_.has_exceeded_ = false;
}

bool CqDemand::newly_exceeds(std::uint32_t capacity) {
  return requests_ > capacity && !std::exchange(has_exceeded_, true);
}

}  // namespace ibemu::transport
