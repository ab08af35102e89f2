#include "transport/queues/xrc_domain.h"

#include "transport/queues/receive_queue.h"

namespace ibemu::transport {

void XrcDomain::add(SharedReceiveQueue& srq) { srqs_[srq.number()] = &srq; }

void XrcDomain::remove(SharedReceiveQueue& srq) {
  // In a forked child, a new SRQ may have the number of one that was inherited.
  if (const auto entry = srqs_.find(srq.number()); entry != srqs_.end() && entry->second == &srq)
    srqs_.erase(entry);
  if (srq.slots().taken == srq.size()) return;
  for (Target& target : targets_) target.forget(srq);
}

SharedReceiveQueue* XrcDomain::find_srq(std::uint32_t number) const {
  const auto found = srqs_.find(number);
  return found == srqs_.end() || found->second->is_disowned() ? nullptr : found->second;
}

}  // namespace ibemu::transport
