#pragma once

#include "transport/qp/queue_pair.h"

namespace ibemu::transport {

/// The receiving half of a QP.
class Responder {
 public:
  virtual ~Responder() = default;

  /// Takes a request that has passed the QP's header checks.
  virtual void handle_request(const wire::Packet& packet) = 0;
  /// The QP has gone to Error: completes the receive that was being filled, if there is one.
  virtual bool flush() { return false; }
  virtual void on_path_change() {}
  /// Something that the QP's headers are made of may have changed.
  virtual void refresh_headers() {}
  /// The QP is being reset or destroyed. It is not called for a forked child's copy of the QP.
  virtual void retire() {}
  /// A message's last packet has passed its checks, and is about to be copied into memory that only
  /// this process can see.
  virtual void before_private_placement() {}
  /// An XRC SRQ is being destroyed, perhaps in the middle of a message.
  virtual void forget(const ReceiveQueue& /*queue*/) {}

  Psn expected_psn() const { return expected; }

 protected:
  explicit Responder(QueuePair& owner) : qp(owner), expected(owner.attributes().rq_psn) {}

  QueuePair& qp;
  Psn expected;
};

/// Why a message that needs a receive has found none.
std::string explain_missing_receive(const QueuePair& qp);
/// Why a receive could not be filled.
std::string explain_unwritable(const KeyTable& keys, PdId pd, const ReceiveWqe& wqe);

/// The fields of a successful receive's completion that come from the message's last packet.
ibv_wc receive_completion(const QueuePair& qp, const wire::Packet& packet, std::uint64_t wr_id,
                          std::uint64_t length);

}  // namespace ibemu::transport
