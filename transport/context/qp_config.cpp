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

std::uint32_t queue_size(std::uint32_t asked) { return asked == 0 ? 0 : std::bit_ceil(asked); }

ibv_qp_cap actual_capacity(const QpConfig& config) {
  const ibv_qp_cap& asked = config.capacity;
  ibv_qp_cap capacity{};
  if (sends(config.type)) {
    require_supported(asked.max_send_wr <= kMaxWorkRequests, causes::kMaxSendWrTooLarge);
    require_supported(asked.max_send_sge <= kMaxSges, causes::kMaxSendSgeTooLarge);
    require_supported(asked.max_inline_data <= kMaxInlineData, causes::kMaxInlineDataTooLarge);
    capacity.max_send_wr = queue_size(asked.max_send_wr);
    capacity.max_send_sge = asked.max_send_sge;
    // Hardware's requests grow in steps of 64 bytes, and inline data has a header of 4.
    capacity.max_inline_data = round_up(asked.max_inline_data + 4, 64) - 4;
  }
  if (receives(config.type) && !config.srq) {
    require_supported(asked.max_recv_wr <= kMaxWorkRequests, causes::kMaxRecvWrTooLarge);
    require_supported(asked.max_recv_sge <= kMaxSges, causes::kMaxRecvSgeTooLarge);
    capacity.max_recv_wr = queue_size(asked.max_recv_wr);
    capacity.max_recv_sge = std::max(asked.max_recv_sge, 1U);
  }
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
