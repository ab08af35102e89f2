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
class FailureCorrelator final : public Hosts::Witness {
 public:
  FailureCorrelator(const fabric::Fabric& fabric, const Hosts& hosts, Captures& captures,
                    History& history, Watchers& watchers)
      : fabric_(fabric),
        hosts_(hosts),
        captures_(captures),
        history_(history),
        watchers_(watchers) {}

  /// To be called after each Hosts::poll(). Returns true if there was, or is, something to review.
  bool review(Instant now) {
    now_ = now;
    return (!drops_.empty() || !fresh_.empty() || !ripe_.empty() || !setbacks_.empty() ||
            inquiry_) &&
           deliberate();
  }
  /// Has the other sites asked for their clues before a failure is explained.
  void consult(sites::Queries& queries) { queries_ = &queries; }
  bool awaits_evidence() const { return inquiry_ != nullptr; }
  ipc::Json evidence_on(const ipc::Json& flows) const;

  /// What is stuck at this moment.
  std::vector<Failure> stuck(Instant now) const;

  void on_cm_error(CmError setback) { setbacks_.push_back(std::move(setback)); }
  void on_drop(PortId where, DropReason reason, Bytes packet) override;
  void on_entry(const Process& process, ipc::JournalEntry entry) override;
  void on_departure(const Process& process) override;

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
    return {fabric_, hosts_, clues_, captures_.holdup(), now};
  }
  bool deliberate();
  void note_drop(ProcessReport testimony);
  void consider(const Drop& drop);
  void capture(const Drop& drop);
  bool try_to_conclude();
  void conclude(const ProcessReport& testimony);
  void record(Failure failure);

  const fabric::Fabric& fabric_;
  const Hosts& hosts_;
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
  sites::Queries* queries_ = nullptr;
  std::shared_ptr<const sites::Query> inquiry_;
  std::vector<ProcessReport> in_question_;
  std::map<std::pair<const Program*, Qpn>, ProcessReport> stalls_;
};

}  // namespace ibemu::switchd::diagnosis
