#pragma once

#include "transport/base/timers.h"

namespace ibemu::transport {

class QueuePair;
class ReliableRequester;

/// Notices a QP that has long had work and no progress. One that retries for ever, or has no
/// timeout, would otherwise hang without a word.
class StallWatch final : private Timer {
 public:
  StallWatch(ReliableRequester& requester, QueuePair& qp) : requester_(requester), qp_(qp) {}
  StallWatch(const StallWatch&) = delete;
  ~StallWatch() override { note_progress(); }

  /// Starts the wait, unless it has begun.
  void note_work() {
    if (!since_) begin();
  }
  /// Ends it.
  void note_progress() {
    since_.reset();
    if (reported_) withdraw();
  }
  Duration waited() const;

 private:
  void begin();
  void withdraw();
  Duration patience() const;
  void on_expiry() override;

  ReliableRequester& requester_;
  QueuePair& qp_;
  Deadline since_;
  bool reported_ = false;
};

}  // namespace ibemu::transport
