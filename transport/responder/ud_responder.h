#pragma once

#include "transport/responder/responder_base.h"

namespace ibemu::transport {

/// Unreliable datagrams (IBA vol. 1, 9.8.3): one packet, one receive, and no answer.
class UdResponder final : public ResponderBase {
 public:
  explicit UdResponder(QpContext& owner) : ResponderBase(owner) {}

  void handle_request(const wire::Packet& packet) override;

 private:
  bool place(const ReceiveWqe& wqe, const wire::Packet& packet);
  void fail_receive(const ReceiveWqe& wqe);
};

}  // namespace ibemu::transport
