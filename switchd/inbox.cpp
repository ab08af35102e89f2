#include "switchd/inbox.h"

namespace ibemu::switchd {

bool Inbox::admits() {
  if (paused_ || has_room()) return true;
  refused_ = true;
  return false;
}

bool Inbox::put(Bytes packet) {
  if (backlog_.empty() && writer_.write(packet)) {
    paused_ = false;
    return true;
  }
  return enqueue(packet, kMaxBacklog);
}

bool Inbox::put(const link::LaneNotice& notice) {
  return (backlog_.empty() && writer_.write(notice.bytes())) ||
         enqueue(notice.bytes(), kMaxBacklog + kRoomForNotices);
}

bool Inbox::enqueue(Bytes record, std::size_t limit) {
  if (backlog_bytes_ + record.size() > limit) return false;
  backlog_.emplace_back(record.begin(), record.end());
  backlog_bytes_ += record.size();
  return true;
}

Inbox::Serviced Inbox::service(Instant now) {
  const link::Ring::Position consumed = writer_.consumed();
  Serviced serviced;
  while (!backlog_.empty() && writer_.write(backlog_.front())) {
    backlog_bytes_ -= backlog_.front().size();
    backlog_.pop_front();
    serviced.wrote = true;
  }
  paused_ = standstill_.has_lasted(now, consumed);
  if (refused_ && (paused_ || has_room())) {
    refused_ = false;
    serviced.resume = true;
  }
  return serviced;
}

Deadline Inbox::deadline() const {
  if (!refused_) return std::nullopt;
  return standstill_.deadline();
}

}  // namespace ibemu::switchd
