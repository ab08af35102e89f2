// The layouts of rdma-core's private provider interface, which distributions do not ship a header
// for, and which changes between releases without a change of its version number.
// scripts/check_abi.py compares both tables with a source tree.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>

namespace ibemu::provider::abi {

/// A run of releases with one layout.
struct Layout {
  unsigned private_abi;  ///< Is NN in the symbol version IBVERBS_PRIVATE_NN.
  unsigned first_release;
  /// Is where the ibv_context lies, which ends struct verbs_context. That struct's size is not
  /// given instead, since it depends on the size of the CPU's mutexes.
  std::size_t context_offset;
};

/// The newest layout comes first.
inline constexpr std::array<Layout, 8> kLayouts{{
    {65, 65, 368},
    {64, 64, 368},
    {59, 62, 352},
    {59, 59, 344},
    {57, 57, 320},
    {34, 36, 320},
    {34, 35, 320},
    {34, 34, 320},
}};

/// A member of struct verbs_context_ops. Releases insert members, but never reorder them.
struct Slot {
  std::string_view name;
  unsigned first_release = 34;
};

// clang-format off
inline constexpr std::array<Slot, 93> kSlots{{
  {"advise_mr"}, {"alloc_buf", 64}, {"alloc_dm"}, {"alloc_dmah", 59}, {"alloc_mw"},
  {"alloc_null_mr"}, {"alloc_parent_domain"}, {"alloc_pd"}, {"alloc_td"}, {"async_event"},
  {"attach_counters_point_flow"}, {"attach_mcast"}, {"bind_mw"}, {"close_xrcd"}, {"cq_event"},
  {"create_ah"}, {"create_comp_cntr", 65}, {"create_counters"}, {"create_cq"}, {"create_cq_ex"},
  {"create_flow"}, {"create_flow_action_esp"}, {"create_qp"}, {"create_qp_ex"},
  {"create_rwq_ind_table"}, {"create_srq"}, {"create_srq_ex"}, {"create_wq"}, {"dealloc_dmah", 59},
  {"dealloc_mw"}, {"dealloc_pd"}, {"dealloc_td"}, {"dereg_mr"}, {"destroy_ah"},
  {"destroy_comp_cntr", 65}, {"destroy_counters"}, {"destroy_cq"}, {"destroy_flow"},
  {"destroy_flow_action"}, {"destroy_qp"}, {"destroy_rwq_ind_table"}, {"destroy_srq"},
  {"destroy_wq"}, {"detach_mcast"}, {"dm_export_dmabuf_fd", 62}, {"free_buf", 64}, {"free_context"},
  {"free_dm"}, {"get_srq_num"}, {"import_dm", 35}, {"import_mr"}, {"import_pd"},
  {"inc_comp_cntr", 65}, {"inc_err_comp_cntr", 65}, {"modify_cq"}, {"modify_flow_action_esp"},
  {"modify_qp"}, {"modify_qp_rate_limit"}, {"modify_srq"}, {"modify_wq"}, {"open_qp"},
  {"open_xrcd"}, {"poll_cq"}, {"post_recv"}, {"post_send"}, {"post_srq_ops"}, {"post_srq_recv"},
  {"qp_attach_comp_cntr", 65}, {"query_comp_cntr_caps", 65}, {"query_device_ex"}, {"query_ece"},
  {"query_port"}, {"query_port_speed", 62}, {"query_qp"}, {"query_qp_data_in_order", 36},
  {"query_rt_values"}, {"query_srq"}, {"read_comp_cntr", 65}, {"read_counters"},
  {"read_err_comp_cntr", 65}, {"reg_dm_mr"}, {"reg_dmabuf_mr"}, {"reg_mr"}, {"reg_mr_ex", 59},
  {"req_notify_cq"}, {"rereg_mr"}, {"resize_cq"}, {"set_comp_cntr", 65}, {"set_ece"},
  {"set_err_comp_cntr", 65}, {"unimport_dm", 35}, {"unimport_mr"}, {"unimport_pd"},
}};
// clang-format on

}  // namespace ibemu::provider::abi
