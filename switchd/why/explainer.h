#pragma once

#include "switchd/capture.h"
#include "switchd/hosts.h"
#include "switchd/why/clues.h"
#include "switchd/why/failure.h"
#include "switchd/why/setback.h"

namespace ibemu::switchd::why {

/// A journal entry, and who wrote it.
struct Testimony : link::JournalEntry {
  fabric::DeviceId adapter = 0;
  std::shared_ptr<const Program> program;
  Instant heard;
};

/// Joins what one end has seen to what the fabric and the other end know at this moment.
class Explainer {
 public:
  Explainer(const fabric::Fabric& fabric, const Hosts& hosts, const Clues& clues,
            const Holdup& holdup, Instant now)
      : fabric_(fabric),
        hosts_(hosts),
        clues_(clues),
        holdup_(holdup),
        causes_(fabric, hosts.lid_owners(), now),
        now_(now) {}

  /// Of any kind but kDrop and kProgress.
  Failure explain(const Testimony& testimony) const;
  Failure explain(const Setback& setback) const;
  /// Of a packet that nobody will send again.
  Failure explain_loss(const Clue& clue, wire::Opcode opcode) const;
  /// Why the fabric or the daemon has dropped a packet.
  std::string cause_of_drop(fabric::PortId where, DropReason reason,
                            const wire::RoutingHeaders& packet) const;
  /// Such as "dropped at leaf1:3 because ...".
  std::string text_of(const Clue& clue) const;
  std::vector<Failure> credit_stalls() const;

 private:
  Party witness_of(const Testimony& testimony) const;
  Party party_at(fabric::PortId port) const;
  Party party_at(Lid lid, Qpn qp) const;
  std::string cause_of(const Setback& setback, std::optional<fabric::PortId> peer) const;
  std::string cause_of_missing_qp(fabric::PortId where, const wire::RoutingHeaders& packet) const;
  std::string cause_of_refusal(const Testimony& testimony) const;
  /// Fills in the failure's cause, and whether a sound program may meet it.
  void explain_silence(const Testimony& testimony, Failure& failure) const;
  std::optional<std::string> silence_by_load(const Testimony& testimony) const;
  std::optional<std::string> silence_by_waiting(const Testimony& testimony) const;
  std::optional<std::string> silence_by_drops(const Testimony& testimony) const;
  std::optional<std::string> silence_by_state(const Testimony& testimony) const;
  std::optional<std::string> silence_by_capture(const Testimony& testimony) const;

  const fabric::Fabric& fabric_;
  const Hosts& hosts_;
  const Clues& clues_;
  const Holdup& holdup_;
  fabric::Causes causes_;
  Instant now_;
};

}  // namespace ibemu::switchd::why
