#include "transport/context/qp_config.h"

#include <infiniband/verbs.h>

#include <algorithm>
#include <bit>
#include <cstdint>

#include "transport/base/limits.h"
#include "transport/base/refusal.h"
#include "wire/causes/transport.h"

namespace ibemu::transport {
namespace {

constexpr std::uint32_t kSgeSize = sizeof(ibv_sge);
constexpr std::uint32_t kInlineHeaderSize = 4;

std::uint32_t queue_size(std::uint32_t asked) { return asked == 0 ? 0 : std::bit_ceil(asked); }

/// Returns how many bytes of a send request come before its SGEs or its inline data. A connected QP
/// leaves room for binding a window.
std::uint32_t send_header_size(ibv_qp_type type) {
  if (type == IBV_QPT_UD) return 64;
  return type == IBV_QPT_XRC_SEND ? 208 : 192;
}

/// SGEs and inline data share the same room in a request, so asking for more of one gives more
/// inline data too.
void size_send_queue(ibv_qp_type type, const ibv_qp_cap& asked, ibv_qp_cap& capacity) {
  const std::uint32_t header = send_header_size(type);
  const std::uint32_t room = kMaxSendRequestSize - header;
  require_supported(asked.max_send_wr <= kMaxWorkRequests, causes::kMaxSendWrTooLarge);
  require_supported(asked.max_send_sge <= room / kSgeSize, causes::kMaxSendSgeTooLarge);
  require_supported(asked.max_inline_data <= room - kInlineHeaderSize,
                    causes::kMaxInlineDataTooLarge);
  const std::uint32_t body =
      std::max(asked.max_send_sge * kSgeSize, asked.max_inline_data + kInlineHeaderSize);
  capacity.max_send_wr = queue_size(asked.max_send_wr);
  capacity.max_send_sge = asked.max_send_sge;
  capacity.max_inline_data = round_up(header + body, kWorkQueueBlock) - header - kInlineHeaderSize;
}

/// A receive is a power of two of SGEs, and the queue takes at least one block.
void size_receive_queue(const ibv_qp_cap& asked, ibv_qp_cap& capacity) {
  require_supported(asked.max_recv_wr <= kMaxWorkRequests, causes::kMaxRecvWrTooLarge);
  require_supported(asked.max_recv_sge <= kMaxReceiveSges, causes::kMaxRecvSgeTooLarge);
  capacity.max_recv_sge = std::bit_ceil(asked.max_recv_sge);
  if (asked.max_recv_wr == 0) return;
  capacity.max_recv_wr =
      std::max(queue_size(asked.max_recv_wr), kWorkQueueBlock / (capacity.max_recv_sge * kSgeSize));
}

ibv_qp_cap actual_capacity(const QpConfig& config) {
  ibv_qp_cap capacity{};
  if (sends(config.type)) size_send_queue(config.type, config.capacity, capacity);
  if (receives(config.type) && !config.srq) size_receive_queue(config.capacity, capacity);
  return capacity;
}

}  // namespace

QpConfig actual_config(QpConfig config) {
  const ibv_qp_type type = config.type;
  require(receives(type) || type == IBV_QPT_XRC_SEND || type == IBV_QPT_XRC_RECV, EOPNOTSUPP,
          causes::kQpTypeUnsupported);
  if (sends(type)) {
    require(config.pd && config.send_cq, EINVAL, causes::kQpLacksPdOrSendCq);
    config.xrc_domain = nullptr;
  } else {
    require(bool{config.xrc_domain}, EINVAL, causes::kQpLacksXrcDomain);
    config = {.type = type, .xrc_domain = config.xrc_domain};
  }
  if (receives(type)) {
    require(bool{config.receive_cq}, EINVAL, causes::kQpLacksReceiveCq);
    require(!config.srq || !config.srq->xrc(), EINVAL, causes::kXrcSrqAttachedToQp);
  } else {
    config.receive_cq = nullptr;
    config.srq = nullptr;
  }
  config.capacity = actual_capacity(config);
  return config;
}

}  // namespace ibemu::transport
