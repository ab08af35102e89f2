#include "wire/causes/verbs_names.h"

#include <bit>
#include <initializer_list>

namespace ibemu::causes {
namespace {

std::string_view name_at(std::uint64_t index, std::initializer_list<const char*> names) {
  const char* name = index < names.size() ? names.begin()[index] : nullptr;
  return name != nullptr ? name : "unknown";
}

}  // namespace

std::string_view wc_status_name(std::uint64_t status) {
  return name_at(
      status, {"SUCCESS", "LOC_LEN_ERR", "LOC_QP_OP_ERR", "LOC_EEC_OP_ERR", "LOC_PROT_ERR",
               "WR_FLUSH_ERR", "MW_BIND_ERR", "BAD_RESP_ERR", "LOC_ACCESS_ERR", "REM_INV_REQ_ERR",
               "REM_ACCESS_ERR", "REM_OP_ERR", "RETRY_EXC_ERR", "RNR_RETRY_EXC_ERR"});
}

std::string_view event_name(std::uint64_t event) {
  return name_at(event, {"CQ_ERR", "QP_FATAL", "QP_REQ_ERR", "QP_ACCESS_ERR", "COMM_EST",
                         "SQ_DRAINED", "PATH_MIG", "PATH_MIG_ERR", "DEVICE_FATAL"});
}

std::string_view qp_state_name(std::uint64_t state) {
  return name_at(state, {"RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR"});
}

std::string_view qp_type_name(std::uint64_t type) {
  return name_at(type, {nullptr, nullptr, "RC", "UC", "UD", nullptr, nullptr, nullptr, nullptr,
                        "XRC_SEND", "XRC_RECV"});
}

std::string_view wr_opcode_name(std::uint64_t opcode) {
  return name_at(opcode, {"RDMA_WRITE", "RDMA_WRITE_WITH_IMM", "SEND", "SEND_WITH_IMM", "RDMA_READ",
                          "ATOMIC_CMP_AND_SWP", "ATOMIC_FETCH_AND_ADD", "LOCAL_INV", "BIND_MW",
                          "SEND_WITH_INV"});
}

std::string_view access_flag_name(std::uint64_t flags) {
  return name_at(std::countr_zero(flags),
                 {"LOCAL_WRITE", "REMOTE_WRITE", "REMOTE_READ", "REMOTE_ATOMIC"});
}

std::string_view qp_attribute_name(std::uint64_t mask) {
  // clang-format off
  return name_at(std::countr_zero(mask),
                 {"STATE", "CUR_STATE", "EN_SQD_ASYNC_NOTIFY", "ACCESS_FLAGS", "PKEY_INDEX", "PORT",
                  "QKEY", "AV", "PATH_MTU", "TIMEOUT", "RETRY_CNT", "RNR_RETRY", "RQ_PSN",
                  "MAX_QP_RD_ATOMIC", "ALT_PATH", "MIN_RNR_TIMER", "SQ_PSN", "MAX_DEST_RD_ATOMIC",
                  "PATH_MIG_STATE", "CAP", "DEST_QPN"});
  // clang-format on
}

}  // namespace ibemu::causes
