#pragma once

#include "transport/base/timers.h"
#include "transport/context/qp_context.h"

namespace ibemu::transport {

class ReliableRequester;

/// Notices a QP that has long had work and no progress. One that retries for ever, or has no
/// timeout, would otherwise hang without a word.
class StallDetector final : private Timer {
 public:
  StallDetector(ReliableRequester& requester, QpContext& qp) : requester_(requester), qp_(qp) {}
  StallDetector(const StallDetector&) = delete;
  ~StallDetector() override { note_progress(); }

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
  Duration threshold() const;
  void on_expiry() override;

  ReliableRequester& requester_;
  QpContext& qp_;
  Deadline since_;
  bool reported_ = false;
};

}  // namespace ibemu::transport
