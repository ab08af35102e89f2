#include "transport/base/names.h"

#include <array>
#include <bit>

namespace ibemu::transport {
namespace {

template <std::size_t Size>
std::string_view pick(const std::array<const char*, Size>& names, std::size_t index) {
  return index < Size ? names[index] : "unknown";
}

}  // namespace

std::string_view name_of(ibv_wc_status status) {
  static constexpr std::array kNames{
      "SUCCESS",        "LOC_LEN_ERR", "LOC_QP_OP_ERR", "LOC_EEC_OP_ERR",   "LOC_PROT_ERR",
      "WR_FLUSH_ERR",   "MW_BIND_ERR", "BAD_RESP_ERR",  "LOC_ACCESS_ERR",   "REM_INV_REQ_ERR",
      "REM_ACCESS_ERR", "REM_OP_ERR",  "RETRY_EXC_ERR", "RNR_RETRY_EXC_ERR"};
  return pick(kNames, status);
}

std::string_view name_of(ibv_event_type event) {
  static constexpr std::array kNames{"CQ_ERR",        "QP_FATAL",     "QP_REQ_ERR",
                                     "QP_ACCESS_ERR", "COMM_EST",     "SQ_DRAINED",
                                     "PATH_MIG",      "PATH_MIG_ERR", "DEVICE_FATAL"};
  return pick(kNames, event);
}

std::string_view name_of(ibv_qp_state state) {
  static constexpr std::array kNames{"RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR"};
  return pick(kNames, state);
}

std::string_view name_of(ibv_qp_type type) {
  if (type == IBV_QPT_XRC_SEND) return "XRC_SEND";
  if (type == IBV_QPT_XRC_RECV) return "XRC_RECV";
  return pick(std::array{"RC", "UC", "UD"}, type - IBV_QPT_RC);
}

std::string_view name_of(ibv_wr_opcode opcode) {
  static constexpr std::array kNames{
      "RDMA_WRITE",         "RDMA_WRITE_WITH_IMM",  "SEND",      "SEND_WITH_IMM", "RDMA_READ",
      "ATOMIC_CMP_AND_SWP", "ATOMIC_FETCH_AND_ADD", "LOCAL_INV", "BIND_MW",       "SEND_WITH_INV"};
  return pick(kNames, opcode);
}

std::string_view name_of(ibv_access_flags right) {
  static constexpr std::array kNames{"IBV_ACCESS_LOCAL_WRITE", "IBV_ACCESS_REMOTE_WRITE",
                                     "IBV_ACCESS_REMOTE_READ", "IBV_ACCESS_REMOTE_ATOMIC"};
  return pick(kNames, std::countr_zero(static_cast<unsigned>(right)));
}

}  // namespace ibemu::transport
