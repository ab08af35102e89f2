#pragma once

#include "switchd/capture/captures.h"
#include "switchd/diagnosis/explainer.h"
#include "switchd/diagnosis/history.h"
#include "switchd/diagnosis/watchers.h"

namespace ibemu::switchd::sites {
class Queries;
struct Query;
}  // namespace ibemu::switchd::sites

namespace ibemu::switchd::diagnosis {

/// Gathers what the fabric drops and what processes report, and turns it into explained failures.
class FailureCorrelator {
 public:
  /// `other_sites` is null if the daemon runs the whole fabric.
  FailureCorrelator(const fabric::Fabric& fabric, const NodeAdapters& adapters,
                    PendingReports& reports, sites::Queries* other_sites, Captures& captures,
                    History& history, Watchers& watchers)
      : fabric_(fabric),
        adapters_(adapters),
        reports_(reports),
        queries_(other_sites),
        captures_(captures),
        history_(history),
        watchers_(watchers) {}

  /// Call it after each turn of forwarding. Returns true if there was something to review.
  bool review(Instant now) {
    now_ = now;
    return (!reports_.empty() || !ripe_.empty() || inquiry_) && deliberate();
  }

  bool awaits_evidence() const { return inquiry_ != nullptr; }
  ipc::Json evidence_on(const ipc::Json& flows) const;

  /// What is stuck at this moment.
  std::vector<Failure> stuck(Instant now) const;

 private:
  struct Drop {
    DropRecord clue;
    wire::Opcode opcode;
    /// Of a drop by the fabric, which cannot be asked for the cause while it is at work.
    std::optional<wire::RoutingHeaders> headers;
    std::vector<std::uint8_t> packet;  ///< For the captures.
    std::uint64_t count = 1;           ///< Zero if it is only for them.
  };

  Explainer explainer(Instant now) const {
    return {fabric_, adapters_, clues_, captures_.latest_wait(), now};
  }
  void take_reports();
  bool deliberate();
  void note_drop(ProcessReport testimony);
  void consider(const Drop& drop);
  void capture(const Drop& drop);
  bool try_to_conclude();
  void conclude(const ProcessReport& testimony);
  void record(Failure failure);

  const fabric::Fabric& fabric_;
  const NodeAdapters& adapters_;
  PendingReports& reports_;
  sites::Queries* queries_;
  Captures& captures_;
  History& history_;
  Watchers& watchers_;
  Instant now_;
  DropLog clues_;
  std::vector<Drop> drops_;
  std::vector<CmError> setbacks_;
  /// A process writes why it refuses a packet before it sends the NAK. So by the poll after the one
  /// that has brought a failure, the other end's story has been read too.
  std::vector<ProcessReport> fresh_;
  std::vector<ProcessReport> ripe_;
  std::shared_ptr<const sites::Query> inquiry_;
  std::vector<ProcessReport> in_question_;
  std::map<std::pair<const Program*, Qpn>, ProcessReport> stalls_;
};

}  // namespace ibemu::switchd::diagnosis
