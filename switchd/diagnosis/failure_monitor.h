#pragma once

#include <optional>
#include <vector>

#include "switchd/diagnosis/correlation/correlator.h"
#include "switchd/diagnosis/evidence.h"
#include "switchd/diagnosis/failure_record.h"
#include "switchd/diagnosis/history.h"
#include "switchd/diagnosis/live_views.h"
#include "switchd/diagnosis/watchers.h"

namespace ibemu::switchd::diagnosis {

/// Runs the FailureCorrelator in the daemon. It feeds it the pending reports, the time of day and
/// the other sites' answers, and passes its output on to the watchers, the captures and the other
/// sites.
///
/// It is used on the daemon's one thread, and never from inside one of the fabric's callbacks.
class FailureMonitor {
 public:
  /// `other_sites` is null if the daemon runs the whole fabric. All arguments are borrowed.
  FailureMonitor(const fabric::Fabric& fabric, const NodeAdapters& adapters,
                 PendingReports& reports, sites::Queries* other_sites, Captures& captures,
                 History& history, Watchers& watchers);
  FailureMonitor(const FailureMonitor&) = delete;

  /// Call it after each turn of forwarding. Returns true if it did something, and then wants
  /// another turn before the daemon sleeps.
  bool review(Instant now) {
    return (!reports_.empty() || correlator_.needs_turn() || query_) && run_turn(now);
  }

  /// Returns whether some failure waits for the other sites' answers.
  bool awaits_evidence() const { return query_.has_value(); }
  /// Answers the other sites' EvidenceQuery from now on. There must be other sites. `catch_up` is
  /// called before each answer, and must run turns of forwarding until nothing is pending.
  void answer_other_sites(std::function<void()> catch_up) {
    answer_evidence_queries(*other_sites_, correlator_, std::move(catch_up));
  }
  /// Returns the credit and the QPs that are stuck at this moment.
  std::vector<Failure> stuck(Instant now) const;

 private:
  bool run_turn(Instant now);
  bool take_answers(Instant now);
  void act_on(Instant now, const FailureCorrelator::Output& output);

  PendingReports& reports_;
  sites::Queries* other_sites_;
  Captures& captures_;
  Watchers& watchers_;
  LiveFabric fabric_;
  LiveProcesses processes_;
  FailureCorrelator correlator_;
  std::optional<EvidenceQuery> query_;
};

}  // namespace ibemu::switchd::diagnosis
