#pragma once

#include "transport/responder/message_assembler.h"
#include "transport/responder/responder_base.h"

namespace ibemu::transport {

/// Unreliable connections (IBA vol. 1, 9.8.2): a message with a gap or a fault is lost in silence.
class UcResponder final : public ResponderBase {
 public:
  explicit UcResponder(QpContext& owner) : ResponderBase(owner), assembler_(owner, *this) {}

  void handle_request(const wire::Packet& packet) override;
  bool flush() override { return assembler_.flush(); }

 private:
  MessageAssembler assembler_;
};

}  // namespace ibemu::transport
