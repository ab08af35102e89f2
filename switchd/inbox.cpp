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
  if (backlog_bytes_ + packet.size() > kMaxBacklog) return false;
  backlog_.emplace_back(packet.begin(), packet.end());
  backlog_bytes_ += packet.size();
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
  if (!standstill_ || standstill_->position != consumed) standstill_ = {consumed, now};
  paused_ = now - standstill_->since >= kPatience;
  if (refused_ && (paused_ || has_room())) {
    refused_ = false;
    serviced.resume = true;
  }
  return serviced;
}

void Inbox::stamp(Instant now) {
  // A look at the reader costs a cache miss.
  constexpr Duration kProbeInterval = std::chrono::milliseconds{1};
  if (last_put_.position == writer_.position()) return;
  last_put_ = {writer_.position(), now};
  if (now - probe_.since > kProbeInterval && writer_.consumed() >= probe_.position)
    probe_ = last_put_;
}

Duration Inbox::lag(Instant now) const {
  for (const Milestone& milestone : {probe_, last_put_}) {
    if (milestone.position != 0 && writer_.consumed() < milestone.position)
      return now - milestone.since;
  }
  return {};
}

Deadline Inbox::deadline() const {
  if (!refused_) return std::nullopt;
  return standstill_ ? standstill_->since + kPatience : Instant{};
}

}  // namespace ibemu::switchd
