#include "transport/qp/transitions.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "transport/base/limits.h"
#include "transport/base/names.h"
#include "transport/base/refusal.h"

namespace ibemu::transport {
namespace {

struct Masks {
  unsigned required = 0;
  unsigned optional = 0;
};

struct Transition {
  ibv_qp_state from;
  ibv_qp_state to;
  Masks ud;
  Masks uc;
  Masks rc;
};

constexpr unsigned kUdPort = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY;
constexpr unsigned kConnectedPort = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;
constexpr unsigned kPeer = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
constexpr unsigned kUdKeys = IBV_QP_PKEY_INDEX | IBV_QP_QKEY;
constexpr unsigned kWithPeer = IBV_QP_ALT_PATH | IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX;
constexpr unsigned kResponder = IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
constexpr unsigned kRequester = IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
constexpr unsigned kUdLive = IBV_QP_CUR_STATE | IBV_QP_QKEY;
constexpr unsigned kUcLive =
    IBV_QP_CUR_STATE | IBV_QP_ALT_PATH | IBV_QP_ACCESS_FLAGS | IBV_QP_PATH_MIG_STATE;
constexpr unsigned kRcLive = kUcLive | IBV_QP_MIN_RNR_TIMER;
constexpr unsigned kUcDrained = kWithPeer | IBV_QP_AV | IBV_QP_PATH_MIG_STATE;
constexpr unsigned kRcDrained = kUcDrained | IBV_QP_PORT | IBV_QP_TIMEOUT | kRequester | kResponder;
constexpr Masks kDrain{0, IBV_QP_EN_SQD_ASYNC_NOTIFY};

// clang-format off
constexpr std::array<Transition, 9> kTransitions{{
  {IBV_QPS_RESET, IBV_QPS_INIT, {kUdPort},    {kConnectedPort},    {kConnectedPort}},
  {IBV_QPS_INIT,  IBV_QPS_INIT, {0, kUdPort}, {0, kConnectedPort}, {0, kConnectedPort}},
  {IBV_QPS_INIT,  IBV_QPS_RTR,  {0, kUdKeys}, {kPeer, kWithPeer},  {kPeer | kResponder, kWithPeer}},
  {IBV_QPS_RTR,   IBV_QPS_RTS,  {IBV_QP_SQ_PSN, kUdLive}, {IBV_QP_SQ_PSN, kUcLive},
                                {IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | kRequester, kRcLive}},
  {IBV_QPS_RTS,   IBV_QPS_RTS,  {0, kUdLive}, {0, kUcLive},        {0, kRcLive}},
  {IBV_QPS_RTS,   IBV_QPS_SQD,  kDrain,       kDrain,              kDrain},
  {IBV_QPS_SQD,   IBV_QPS_SQD,  {0, kUdKeys}, {0, kUcDrained},     {0, kRcDrained}},
  {IBV_QPS_SQD,   IBV_QPS_RTS,  {0, kUdLive}, {0, kUcLive},        {0, kRcLive}},
  {IBV_QPS_SQE,   IBV_QPS_RTS,  {0, kUdLive}, {0, IBV_QP_CUR_STATE | IBV_QP_ACCESS_FLAGS}, {}},
}};
// clang-format on

/// By bit number.
constexpr std::array kAttributeNames{"STATE",
                                     "CUR_STATE",
                                     "EN_SQD_ASYNC_NOTIFY",
                                     "ACCESS_FLAGS",
                                     "PKEY_INDEX",
                                     "PORT",
                                     "QKEY",
                                     "AV",
                                     "PATH_MTU",
                                     "TIMEOUT",
                                     "RETRY_CNT",
                                     "RNR_RETRY",
                                     "RQ_PSN",
                                     "MAX_QP_RD_ATOMIC",
                                     "ALT_PATH",
                                     "MIN_RNR_TIMER",
                                     "SQ_PSN",
                                     "MAX_DEST_RD_ATOMIC",
                                     "PATH_MIG_STATE",
                                     "CAP",
                                     "DEST_QPN"};

/// Each end of an XRC connection is half an RC QP, and Linux ignores the other half's attributes.
constexpr unsigned ignored_by(ibv_qp_type type) {
  if (type == IBV_QPT_XRC_SEND) return kResponder;
  return type == IBV_QPT_XRC_RECV ? kRequester : 0;
}

Masks masks_for(ibv_qp_type type, ibv_qp_state from, ibv_qp_state to) {
  if (to == IBV_QPS_RESET || (to == IBV_QPS_ERR && from != IBV_QPS_RESET)) return {};
  const auto* row = std::ranges::find_if(
      kTransitions, [&](const Transition& t) { return t.from == from && t.to == to; });
  if (row == kTransitions.end()) {
    throw Refusal{
        EINVAL, fmt::format("qp_state cannot go from {} to {}; the way up is RESET, INIT, RTR, RTS",
                            name_of(from), name_of(to))};
  }
  if (type == IBV_QPT_UD) return row->ud;
  return type == IBV_QPT_UC ? row->uc : row->rc;
}

/// Such as "IBV_QP_PORT, IBV_QP_QKEY".
std::string attribute_names(unsigned bits) {
  std::string names;
  for (; bits != 0; bits &= bits - 1) {
    const std::size_t bit = std::countr_zero(bits);
    require_supported(bit < kAttributeNames.size(), "attr_mask has an unsupported bit");
    names += fmt::format("{}IBV_QP_{}", names.empty() ? "" : ", ", kAttributeNames[bit]);
  }
  return names;
}

void check_mask(ibv_qp_type type, ibv_qp_state from, ibv_qp_state to, unsigned mask) {
  const auto refuse_any = [&](unsigned bits, std::string_view has, std::string_view rule) {
    if (bits == 0) return;
    throw Refusal{EINVAL, fmt::format("attr_mask {} {}, which {} to {} {} on a QP of type {}", has,
                                      attribute_names(bits), name_of(from), name_of(to), rule,
                                      name_of(type))};
  };
  const Masks masks = masks_for(type, from, to);
  refuse_any(masks.required & ~ignored_by(type) & ~mask, "lacks", "requires");
  refuse_any(mask & ~(masks.required | masks.optional | IBV_QP_STATE), "has", "does not allow");
}

void copy_attributes(ibv_qp_attr& to, const ibv_qp_attr& from, unsigned mask) {
  const auto copy = [&](ibv_qp_attr_mask bit, auto... field) {
    if ((mask & bit) != 0) ((to.*field = from.*field), ...);
  };
  using A = ibv_qp_attr;
  copy(IBV_QP_STATE, &A::qp_state);
  copy(IBV_QP_EN_SQD_ASYNC_NOTIFY, &A::en_sqd_async_notify);
  copy(IBV_QP_ACCESS_FLAGS, &A::qp_access_flags);
  copy(IBV_QP_PKEY_INDEX, &A::pkey_index);
  copy(IBV_QP_PORT, &A::port_num);
  copy(IBV_QP_QKEY, &A::qkey);
  copy(IBV_QP_AV, &A::ah_attr);
  copy(IBV_QP_PATH_MTU, &A::path_mtu);
  copy(IBV_QP_TIMEOUT, &A::timeout);
  copy(IBV_QP_RETRY_CNT, &A::retry_cnt);
  copy(IBV_QP_RNR_RETRY, &A::rnr_retry);
  copy(IBV_QP_RQ_PSN, &A::rq_psn);
  copy(IBV_QP_MAX_QP_RD_ATOMIC, &A::max_rd_atomic);
  copy(IBV_QP_ALT_PATH, &A::alt_ah_attr, &A::alt_pkey_index, &A::alt_port_num, &A::alt_timeout);
  copy(IBV_QP_MIN_RNR_TIMER, &A::min_rnr_timer);
  copy(IBV_QP_SQ_PSN, &A::sq_psn);
  copy(IBV_QP_MAX_DEST_RD_ATOMIC, &A::max_dest_rd_atomic);
  copy(IBV_QP_PATH_MIG_STATE, &A::path_mig_state);
  copy(IBV_QP_DEST_QPN, &A::dest_qp_num);
  // Programs pass random 32-bit numbers, and hardware takes the low 24 bits.
  to.rq_psn &= Psn::kMask;
  to.sq_psn &= Psn::kMask;
  to.dest_qp_num &= kMulticastQpn.value;
}

void check_ranges(const ibv_qp_attr& qp) {
  require(qp.pkey_index < PortAttributes::kPKeyCount, EINVAL, "pkey_index is past the table");
  require(qp.alt_pkey_index < PortAttributes::kPKeyCount, EINVAL,
          "alt_pkey_index is past the table");
  require(qp.timeout <= 31 && qp.alt_timeout <= 31, EINVAL, "timeout is above 31");
  require(qp.min_rnr_timer <= 31, EINVAL, "min_rnr_timer is above 31");
  require(qp.retry_cnt <= 7, EINVAL, "retry_cnt is above 7");
  require(qp.rnr_retry <= 7, EINVAL, "rnr_retry is above 7");
  require_supported(qp.max_rd_atomic <= kMaxReadsAndAtomics,
                    "max_rd_atomic is above max_qp_init_rd_atom");
  require_supported(qp.max_dest_rd_atomic <= kMaxReadsAndAtomics,
                    "max_dest_rd_atomic is above max_qp_rd_atom");
  require(qp.path_mig_state <= IBV_MIG_ARMED, EINVAL, "path_mig_state is not a state");
}

void check_paths(const AdapterServices& adapter, const ibv_qp_attr& qp, unsigned mask) {
  if ((mask & IBV_QP_PORT) != 0) require(adapter.has_port(qp.port_num), EINVAL, "no such port_num");
  if ((mask & IBV_QP_PATH_MTU) != 0) {
    require(qp.path_mtu >= IBV_MTU_256 && qp.path_mtu <= IBV_MTU_4096, EINVAL,
            "path_mtu is not an MTU");
  }
  if ((mask & IBV_QP_AV) != 0) {
    check_path(adapter, qp.ah_attr);
    require(qp.ah_attr.port_num == qp.port_num, EINVAL, "ah_attr.port_num is not the QP's port");
  }
  if ((mask & IBV_QP_ALT_PATH) != 0) {
    check_path(adapter, qp.alt_ah_attr);
    require(qp.alt_ah_attr.port_num == qp.alt_port_num, EINVAL,
            "alt_ah_attr.port_num is not alt_port_num");
  }
  require(qp.path_mig_state == IBV_MIG_MIGRATED || qp.alt_port_num != 0, EINVAL,
          "path_mig_state needs an alternate path");
}

}  // namespace

void check_path(const AdapterServices& adapter, const ibv_ah_attr& path) {
  require(adapter.has_port(path.port_num), EINVAL, "the address vector names no such port_num");
  require(path.sl < kSlCount, EINVAL, "sl is above 15");
  if (path.is_global == 0) return;
  require(path.grh.sgid_index < PortAttributes::kGuidCount &&
              adapter.port(path.port_num).gid(path.grh.sgid_index) != Gid{},
          EINVAL, "sgid_index names no GID");
}

ibv_qp_attr modified(const AdapterServices& adapter, ibv_qp_type type, const ibv_qp_attr& current,
                     const ibv_qp_attr& change, unsigned mask) {
  mask &= ~ignored_by(type);
  ibv_qp_attr next = current;
  copy_attributes(next, change, mask);

  check_mask(type, current.qp_state, next.qp_state, mask);
  require((mask & IBV_QP_CUR_STATE) == 0 || change.cur_qp_state == current.qp_state, EINVAL,
          "cur_qp_state is not the QP's state");
  check_ranges(next);
  check_paths(adapter, next, mask);
  return next;
}

}  // namespace ibemu::transport
