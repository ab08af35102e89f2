// The names of QP states and types, as `ibemu status` shows them.
#pragma once

#include <infiniband/verbs.h>

#include <string_view>

#include "wire/causes/verbs_names.h"

namespace ibemu::transport {

inline std::string_view name_of(ibv_qp_state state) { return causes::qp_state_name(state); }
inline std::string_view name_of(ibv_qp_type type) { return causes::qp_type_name(type); }

}  // namespace ibemu::transport
