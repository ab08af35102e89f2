#include "transport/responder/message_assembler.h"

#include "transport/responder/responder.h"

namespace ibemu::transport {

DropReason drop_reason_of(Verdict verdict) {
  switch (verdict) {
    case Verdict::kNoReceiveWqe:
      return DropReason::kNoReceiveWqe;
    case Verdict::kReceiveTooSmall:
      return DropReason::kReceiveTooSmall;
    case Verdict::kAccessViolation:
    case Verdict::kReceiveUnwritable:
      return DropReason::kAccessViolation;
    default:
      return DropReason::kInvalidRequest;
  }
}

MessageAssembler::~MessageAssembler() {
  if (source_) --source_->slots().taken;
}

void MessageAssembler::forget(const ReceiveQueue& queue) {
  if (source_ != &queue) return;
  source_ = nullptr;
  abandon_message();
}

SharedReceiveQueue* MessageAssembler::xrc_srq_of(const wire::Packet& packet) const {
  SharedReceiveQueue* srq = qp_.adapter().directory().find_srq(packet.xrc_srq.value & 0xFFFFFF);
  return srq && srq->xrc()->domain.get() == qp_.config().xrc_domain.get() ? srq : nullptr;
}

std::optional<PdId> MessageAssembler::pd_for(const wire::Packet& packet) const {
  if (!packet.bth.opcode.has(wire::kHasXrcEth)) return qp_.config().pd->id();
  const SharedReceiveQueue* srq = xrc_srq_of(packet);
  if (!srq) return std::nullopt;
  return srq->pd().id();
}

/// A message runs First, Middle..., Last, and all but its last packet are full (9.7.3, 9.8.2).
bool MessageAssembler::is_well_formed(const wire::Packet& packet) const {
  const wire::Opcode opcode = packet.bth.opcode;
  if (opcode.has(wire::kFirst) ? in_message() : message_ != opcode.message()) return false;
  const std::size_t size = packet.payload.size();
  if (!opcode.has(wire::kLast)) return size == qp_.mtu();
  return size <= qp_.mtu() && (size > 0 || opcode.has(wire::kFirst));
}

Verdict MessageAssembler::accept(const wire::Packet& packet) {
  const wire::Opcode opcode = packet.bth.opcode;
  const std::optional<PdId> pd = pd_for(packet);
  if (!pd || !is_well_formed(packet)) return Verdict::kInvalidRequest;
  if (opcode.has(wire::kFirst)) offset_ = 0;
  const Verdict verdict = opcode.message() == wire::Message::kSend ? accept_send(packet, *pd)
                                                                   : accept_write(packet, *pd);
  if (verdict != Verdict::kAccepted) return verdict;

  offset_ += packet.payload.size();
  message_ = opcode.message();
  if (!opcode.has(wire::kLast)) return verdict;
  message_.reset();
  if (opcode.message() == wire::Message::kSend || opcode.has(wire::kHasImmediate)) {
    complete_receive(receive_completion(qp_, packet, receive_.wr_id, offset_),
                     packet.bth.solicited);
  }
  return verdict;
}

Verdict MessageAssembler::accept_send(const wire::Packet& packet, PdId pd) {
  if (!claim_receive(packet)) return Verdict::kNoReceiveWqe;
  if (offset_ + packet.payload.size() > std::min(receive_.length, kMaxMessageSize)) {
    return Verdict::kReceiveTooSmall;
  }
  const KeyTable& keys = qp_.adapter().keys();
  if (!keys.scatter(source_->pd().id(), receive_.sges(), offset_, packet.payload)) {
    return Verdict::kReceiveUnwritable;
  }
  if (packet.bth.opcode.has(wire::kHasIeth) &&
      !MemoryWindow::invalidate(keys, pd, qp_.number(), MemoryKey{packet.invalidate.value})) {
    return Verdict::kAccessViolation;
  }
  return Verdict::kAccepted;
}

Verdict MessageAssembler::accept_write(const wire::Packet& packet, PdId pd) {
  const wire::Opcode opcode = packet.bth.opcode;
  if ((qp_.attributes().qp_access_flags & IBV_ACCESS_REMOTE_WRITE) == 0) {
    return Verdict::kInvalidRequest;
  }
  if (opcode.has(wire::kFirst)) write_ = packet.reth;
  const std::uint64_t end = offset_ + packet.payload.size();
  if (write_.length > kMaxMessageSize ||
      (opcode.has(wire::kLast) ? end != write_.length : end >= write_.length)) {
    return Verdict::kInvalidRequest;
  }
  if (opcode.has(wire::kHasImmediate) && !claim_receive(packet)) return Verdict::kNoReceiveWqe;
  if (write_.length == 0) return Verdict::kAccepted;  // With no check of the key (C9-88).

  // Checked at every packet, since the key can be withdrawn in the middle of a message.
  const auto target = qp_.adapter().keys().resolve(
      {pd, qp_.number(), write_.rkey, write_.address, write_.length, IBV_ACCESS_REMOTE_WRITE});
  return target && target->memory->write(target->address + offset_, packet.payload)
             ? Verdict::kAccepted
             : Verdict::kAccessViolation;
}

bool MessageAssembler::claim_receive(const wire::Packet& packet) {
  if (source_) return true;
  SharedReceiveQueue* xrc = packet.bth.opcode.has(wire::kHasXrcEth) ? xrc_srq_of(packet) : nullptr;
  ReceiveQueue* queue = xrc ? xrc : qp_.receive_queue();
  if (!queue->take(receive_)) return false;
  source_ = queue;
  cq_ = xrc ? xrc->xrc()->cq.get() : qp_.config().receive_cq.get();
  return true;
}

void MessageAssembler::complete_receive(const ibv_wc& wc, bool solicited) {
  cq_->push({.wc = wc, .queue = &source_->slots()}, solicited);
  source_ = nullptr;
}

bool MessageAssembler::fail_receive(ibv_wc_status status) {
  if (!source_) return false;
  complete_receive(failed_completion(receive_.wr_id, status, qp_.number()), false);
  return true;
}

}  // namespace ibemu::transport
