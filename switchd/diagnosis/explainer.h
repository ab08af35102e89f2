#pragma once

#include "switchd/attach/node_adapters.h"
#include "switchd/capture/capture.h"
#include "switchd/diagnosis/drop_log.h"
#include "switchd/diagnosis/failure.h"
#include "switchd/reports/cm_error.h"
#include "switchd/reports/pending_reports.h"

namespace ibemu::switchd::diagnosis {

/// Joins what one end has seen to what the fabric and the other end know at this moment.
class Explainer {
 public:
  Explainer(const fabric::Fabric& fabric, const NodeAdapters& adapters, const DropLog& clues,
            const CaptureWait& capture_wait, Instant now)
      : fabric_(fabric),
        adapters_(adapters),
        clues_(clues),
        capture_wait_(capture_wait),
        causes_(fabric, adapters.lid_owners(), now),
        now_(now) {}

  /// Of any kind but kDrop and kProgress.
  Failure explain(const ProcessReport& testimony) const;
  Failure explain(const CmError& setback) const;
  /// Of a packet that nobody will send again.
  Failure explain_loss(const DropRecord& clue, wire::Opcode opcode) const;
  /// Why the fabric or the daemon has dropped a packet.
  std::string cause_of_drop(PortId where, DropReason reason,
                            const wire::RoutingHeaders& packet) const;
  /// Such as "dropped at leaf1:3 because ...".
  std::string text_of(const DropRecord& clue) const;
  std::vector<Failure> credit_stalls() const;

 private:
  Party witness_of(const ProcessReport& testimony) const;
  Party party_at(PortId port) const;
  Party party_at(Lid lid, Qpn qp) const;
  std::string cause_of(const CmError& setback, std::optional<PortId> peer) const;
  std::string cause_of_missing_qp(PortId where, const wire::RoutingHeaders& packet) const;
  std::string cause_of_refusal(const ProcessReport& testimony) const;
  /// Fills in the failure's cause, and whether a sound program may meet it.
  void explain_silence(const ProcessReport& testimony, Failure& failure) const;
  std::optional<std::string> silence_by_load(const ProcessReport& testimony) const;
  std::optional<std::string> silence_by_waiting(const ProcessReport& testimony) const;
  std::optional<std::string> silence_by_drops(const ProcessReport& testimony) const;
  std::optional<std::string> silence_by_state(const ProcessReport& testimony) const;
  std::optional<std::string> silence_by_capture(const ProcessReport& testimony) const;

  const fabric::Fabric& fabric_;
  const NodeAdapters& adapters_;
  const DropLog& clues_;
  const CaptureWait& capture_wait_;
  fabric::Causes causes_;
  Instant now_;
};

}  // namespace ibemu::switchd::diagnosis
