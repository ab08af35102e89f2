#include "transport/services/owed_acks.h"

#include <cstdint>
#include <new>

#include "transport/base/limits.h"
#include "wire/flow.h"

namespace ibemu::transport {

OwedAcks::Lease OwedAcks::lease() {
  reclaim_sent();
  if (free_indices_.empty()) {
    // This leaves room for every index, since a destructor gives them back.
    if (free_indices_.capacity() <= records_used_) free_indices_.reserve(2UL * records_used_ + 1);
    free_indices_.push_back(records_used_++);
  }
  const std::uint32_t index = free_indices_.back();
  free_indices_.pop_back();
  return {&host_.owed_ack(index), index};
}

void OwedAcks::give_back(const Lease& lease, const Flow& flow) {
  reclaim_sent();
  if (lease.record->is_owed() && send_later(lease, flow)) return;
  lease.record->clear();
  free_indices_.push_back(lease.index);
}

bool OwedAcks::send_later(const Lease& lease, const Flow& flow) try {
  if (last_acks_.size() == kMaxOwedAcks - kMaxQps) return false;
  scheduler_.wake(last_acks_.emplace_back(lease, flow));
  return true;
} catch (const std::bad_alloc&) {
  return false;
}

void OwedAcks::reclaim_sent() {
  for (; !last_acks_.empty() && last_acks_.front().has_been_sent(); last_acks_.pop_front())
    free_indices_.push_back(last_acks_.front().index());
}

void OwedAcks::disown() {
  last_acks_.clear();
  free_indices_.clear();
  records_used_ = 0;
}

}  // namespace ibemu::transport
