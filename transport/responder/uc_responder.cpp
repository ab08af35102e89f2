#include "transport/responder/uc_responder.h"

namespace ibemu::transport {

void UcResponder::handle_request(const wire::Packet& packet) {
  // The first packet of a message sets the PSN afresh, whatever was lost before it.
  const bool first = packet.bth.opcode.has(wire::kFirst);
  if (first || packet.bth.psn != expected) assembler_.abandon_message();
  if (!first && !assembler_.in_message()) return qp.count_drop(DropReason::kOutOfSequence);
  expected = packet.bth.psn + 1;

  const Verdict verdict = assembler_.accept(packet);
  if (verdict == Verdict::kAccepted) return;
  qp.count_drop(drop_reason_of(verdict));
  assembler_.abandon_message();
  if (verdict == Verdict::kReceiveTooSmall || verdict == Verdict::kReceiveUnwritable) {
    assembler_.fail_receive(verdict == Verdict::kReceiveTooSmall ? IBV_WC_LOC_LEN_ERR
                                                                 : IBV_WC_LOC_PROT_ERR);
    qp.fail();
  }
}

}  // namespace ibemu::transport
