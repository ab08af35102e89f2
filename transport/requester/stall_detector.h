#pragma once

#include "transport/base/timers.h"
#include "transport/context/qp_context.h"
#include "wire/time.h"

namespace ibemu::transport {

class ReliableRequester;

/// Reports a reliable QP that has had work and no progress for about a second, and withdraws the
/// report when it moves on. A QP that retries for ever, or has no timeout, would otherwise hang
/// with no explanation. From its timer it calls ReliableRequester::diagnose_stall(). It takes no
/// lock: callers serialise access to an adapter and all its objects.
class StallDetector final : private Timer {
 public:
  StallDetector(ReliableRequester& requester, QpContext& qp) : requester_(requester), qp_(qp) {}
  StallDetector(const StallDetector&) = delete;
  ~StallDetector() override { note_progress(); }

  /// Starts the wait, unless it has begun.
  void note_work() {
    if (!since_) begin();
  }
  /// Ends the wait.
  void note_progress() {
    since_.reset();
    if (reported_) withdraw();
  }
  /// Returns how long the wait has lasted, and zero if there is none.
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
