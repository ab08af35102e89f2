#pragma once

#include "transport/qp/queue_pair.h"

namespace ibemu::transport {

/// The sending half of a QP. This part turns work requests into packets, on any service.
class Requester : public PacketSource {
 public:
  Traffic next_traffic() const final { return Traffic::kRequest; }

  /// There may be work: a request was posted, or the QP is back in RTS.
  virtual void wake();
  virtual void handle_response(const wire::Packet& packet);
  virtual void on_path_change();
  virtual void on_flush() {}
  /// See Adapter::review_timeout().
  virtual void review_timeout() {}

  /// Whether every request that it has started has ended.
  virtual bool is_drained() const = 0;
  Psn next_psn() const { return psn_of(next); }

 protected:
  explicit Requester(QueuePair& owner);

  static Psn psn_of(Sequence sequence) { return Psn{static_cast<std::uint32_t>(sequence)}; }

  /// Checks a request, and numbers its packets from `next`. A fault goes in its local_error.
  void start(SendWqe& wqe) const;
  /// For the oldest request, if it has a local_error or is a bind or an invalidate: runs it, or
  /// fails it. Returns whether it has succeeded, and is to be completed.
  bool end_locally(const SendWqe& wqe) const;
  /// Builds the request's packet number `next`. Returns 0, and sets local_error, on a fault.
  std::size_t build_packet(MutableBytes slot, SendWqe& wqe, bool ack_request) const;

  std::uint64_t offset_of(const SendWqe& wqe, Sequence sequence) const;

  QueuePair& qp;
  SendQueue& queue;
  Sequence next;  ///< Of the next packet to send.

 private:
  std::string explain_local_error(const SendWqe& wqe) const;
  ibv_wc_status check(const SendWqe& wqe) const;
  const ibv_ah_attr& path_of(const SendWqe& wqe) const;
  wire::Headers headers_of(const SendWqe& wqe) const;
};

}  // namespace ibemu::transport
