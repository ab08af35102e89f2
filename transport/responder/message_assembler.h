#pragma once

#include <tl/expected.hpp>

#include "transport/context/qp_context.h"
#include "transport/queues/xrc_domain.h"
#include "transport/responder/responder_base.h"
#include "wire/causes/cause.h"

namespace ibemu::transport {

/// What can be wrong with a request on a connected QP. RC and UC each answer these in their own
/// way.
enum class RequestError : std::uint8_t {
  kNoReceiveWqe,
  kInvalidRequest,   ///< Opcode order, length, or an operation that the QP does not allow.
  kInvalidFetch,     ///< A misaligned atomic, or too many READs and atomics.
  kAccessViolation,  ///< R_Key, range or rights.
  kReceiveTooSmall,  ///< The rest are faults of the receive request.
  kReceiveUnwritable,
};

DropReason drop_reason_of(RequestError error);

struct Rejection {
  RequestError error;
  Cause cause;
};
/// Nothing if the request was accepted.
using Outcome = std::optional<Rejection>;

/// Rejects a request that needs a right which the QP does not grant.
Outcome check_right(const QpContext& qp, ibv_access_flags right);

/// Puts the packets of SENDs and RDMA WRITEs in memory, and completes the receives that they use.
class MessageAssembler final : private XrcDomain::Target {
 public:
  MessageAssembler(QpContext& qp, ResponderBase& responder);
  MessageAssembler(const MessageAssembler&) = delete;
  ~MessageAssembler() override;

  /// Takes the next packet in sequence. After kNoReceiveWqe it can be offered again.
  Outcome accept(const wire::Packet& packet);

  bool in_message() const { return message_.has_value(); }
  /// Forgets the message so far. Its receive will serve the next one.
  void abandon_message() { message_.reset(); }
  /// Complete the receive in use with an error. Return false if there is none.
  bool flush();
  /// This one also takes the QP to Error.
  bool fail_receive(ibv_wc_status status, const Cause& cause);

  /// The domain in which the packet's R_Key is checked: on XRC, that of the SRQ that it names.
  tl::expected<PdId, Rejection> pd_for(const wire::Packet& packet) const;

 private:
  void forget(const SharedReceiveQueue& srq) override;
  SharedReceiveQueue* xrc_srq_of(const wire::Packet& packet) const;
  Outcome check_form(const wire::Packet& packet) const;
  Outcome accept_send(const wire::Packet& packet, PdId pd);
  Outcome accept_write(const wire::Packet& packet, PdId pd);
  bool claim_receive(const wire::Packet& packet);
  void complete_receive(const ibv_wc& wc, bool solicited);

  QpContext& qp_;
  ResponderBase& responder_;
  std::optional<wire::Message> message_;  ///< The one that has begun and not ended.
  std::uint64_t offset_ = 0;
  wire::Reth write_;

  ReceiveQueue* source_ = nullptr;  ///< Where receive_ came from; null if none is claimed.
  CompletionQueue* cq_ = nullptr;
  CompletionChain* chain_ = nullptr;
  ReceiveWqe receive_;
};

}  // namespace ibemu::transport
