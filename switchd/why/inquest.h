#pragma once

#include "switchd/captures.h"
#include "switchd/why/explainer.h"
#include "switchd/why/history.h"
#include "switchd/why/watchers.h"

namespace ibemu::switchd::sites {
class Polls;
struct Poll;
}  // namespace ibemu::switchd::sites

namespace ibemu::switchd::why {

/// Gathers what the fabric drops and what processes report, and turns it into explained failures.
class Inquest final : public Hosts::Witness {
 public:
  Inquest(const fabric::Fabric& fabric, const Hosts& hosts, Captures& captures, History& history,
          Watchers& watchers)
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
  void consult(sites::Polls& polls) { polls_ = &polls; }
  bool awaits_evidence() const { return inquiry_ != nullptr; }
  link::Json evidence_on(const link::Json& flows) const;

  /// What is stuck at this moment.
  std::vector<Failure> stuck(Instant now) const;

  void on_setback(Setback setback) { setbacks_.push_back(std::move(setback)); }
  void on_drop(fabric::PortId where, DropReason reason, Bytes packet) override;
  void on_entry(const Process& process, link::JournalEntry entry) override;
  void on_departure(const Process& process) override;

 private:
  struct Drop {
    Clue clue;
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
  void note_drop(Testimony testimony);
  void consider(const Drop& drop);
  void capture(const Drop& drop);
  bool try_to_conclude();
  void conclude(const Testimony& testimony);
  void record(Failure failure);

  const fabric::Fabric& fabric_;
  const Hosts& hosts_;
  Captures& captures_;
  History& history_;
  Watchers& watchers_;
  Instant now_;
  Clues clues_;
  std::vector<Drop> drops_;
  std::vector<Setback> setbacks_;
  /// A process writes why it refuses a packet before it sends the NAK. So by the poll after the one
  /// that has brought a failure, the other end's story has been read too.
  std::vector<Testimony> fresh_;
  std::vector<Testimony> ripe_;
  sites::Polls* polls_ = nullptr;
  std::shared_ptr<const sites::Poll> inquiry_;
  std::vector<Testimony> in_question_;
  std::map<std::pair<const Program*, Qpn>, Testimony> stalls_;
};

}  // namespace ibemu::switchd::why
