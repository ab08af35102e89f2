// The verbs API's enumerators, as reports spell them.
#pragma once

#include <infiniband/verbs.h>

#include <string_view>

namespace ibemu::transport {

std::string_view name_of(ibv_wc_status status);
std::string_view name_of(ibv_event_type event);
std::string_view name_of(ibv_qp_state state);
std::string_view name_of(ibv_qp_type type);
std::string_view name_of(ibv_wr_opcode opcode);
/// Of one right.
std::string_view name_of(ibv_access_flags right);

}  // namespace ibemu::transport
