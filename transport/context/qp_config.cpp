#include "transport/context/qp_config.h"

#include <algorithm>
#include <bit>

#include "transport/base/refusal.h"

namespace ibemu::transport {
namespace {

std::uint32_t queue_size(std::uint32_t asked) { return asked == 0 ? 0 : std::bit_ceil(asked); }

ibv_qp_cap actual_capacity(const QpConfig& config) {
  const ibv_qp_cap& asked = config.capacity;
  ibv_qp_cap capacity{};
  if (sends(config.type)) {
    require_supported(asked.max_send_wr <= kMaxWorkRequests, "max_send_wr is above max_qp_wr");
    require_supported(asked.max_send_sge <= kMaxSges, "max_send_sge is above max_sge");
    require_supported(asked.max_inline_data <= kMaxInlineData, "max_inline_data is above 828");
    capacity.max_send_wr = queue_size(asked.max_send_wr);
    capacity.max_send_sge = asked.max_send_sge;
    // Hardware's requests grow in steps of 64 bytes, and inline data has a header of 4.
    capacity.max_inline_data = round_up(asked.max_inline_data + 4, 64) - 4;
  }
  if (receives(config.type) && !config.srq) {
    require_supported(asked.max_recv_wr <= kMaxWorkRequests, "max_recv_wr is above max_qp_wr");
    require_supported(asked.max_recv_sge <= kMaxSges, "max_recv_sge is above max_sge");
    capacity.max_recv_wr = queue_size(asked.max_recv_wr);
    capacity.max_recv_sge = std::max(asked.max_recv_sge, 1U);
  }
  return capacity;
}

}  // namespace

QpConfig actual_config(QpConfig config) {
  const ibv_qp_type type = config.type;
  require(receives(type) || type == IBV_QPT_XRC_SEND || type == IBV_QPT_XRC_RECV, EOPNOTSUPP,
          "qp_type is not RC, UC, UD or XRC");
  if (sends(type)) {
    require(config.pd && config.send_cq, EINVAL, "the QP needs a PD and a send CQ");
    config.xrc_domain = nullptr;
  } else {
    require(bool{config.xrc_domain}, EINVAL, "an XRC target needs an XRC domain");
    config = {.type = type, .xrc_domain = config.xrc_domain};
  }
  if (receives(type)) {
    require(bool{config.receive_cq}, EINVAL, "the QP needs a receive CQ");
    require(!config.srq || !config.srq->xrc(), EINVAL, "an XRC SRQ cannot be attached to a QP");
  } else {
    config.receive_cq = nullptr;
    config.srq = nullptr;
  }
  config.capacity = actual_capacity(config);
  return config;
}

}  // namespace ibemu::transport
