#pragma once

#include "transport/requester/requester_base.h"

namespace ibemu::transport {

/// UC and UD (IBA vol. 1, 9.8): a request is complete once its last packet has left.
class UnreliableRequester final : public RequesterBase {
 public:
  explicit UnreliableRequester(QpContext& owner) : RequesterBase(owner) {}

  const Flow* next_flow() const override;
  std::size_t transmit(MutableBytes slot) override;
  bool is_drained() const override { return !in_message_; }

 private:
  mutable Flow datagram_flow_;
  bool in_message_ = false;
};

}  // namespace ibemu::transport
