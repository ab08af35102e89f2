#pragma once

#include "transport/context/qp_context.h"
#include "wire/causes/cause.h"

namespace ibemu::transport {

/// What the responders of all services share. It takes no lock: callers serialise access to an
/// adapter and all its objects.
class ResponderBase : public Responder {
 public:
  Psn expected_psn() const final { return expected; }

  /// The MessageAssembler calls this when a message's last packet has passed its checks, and is
  /// about to be copied into memory that only this process can see.
  virtual void before_private_placement() {}

 protected:
  explicit ResponderBase(QpContext& owner) : qp(owner), expected(owner.attributes().rq_psn) {}

  QpContext& qp;
  Psn expected;
};

/// Why a message that needs a receive has found none.
Cause explain_missing_receive(const QpContext& qp);
/// Why a receive could not be filled.
Cause explain_unwritable(const KeyTable& keys, PdId pd, const ReceiveWqe& wqe);

/// The fields of a successful receive's completion that come from the message's last packet.
ibv_wc receive_completion(const QpContext& qp, const wire::Packet& packet, std::uint64_t wr_id,
                          std::uint64_t length);

}  // namespace ibemu::transport
