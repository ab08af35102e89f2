// The rules of Modify QP (IBA vol. 1, 11.2.5.2), as Linux applies them.
#pragma once

#include <infiniband/verbs.h>

#include "transport/services/adapter_services.h"

namespace ibemu::transport {

/// Refuses an address vector that the adapter cannot send by.
void check_path(const AdapterServices& adapter, const ibv_ah_attr& path);

/// The attributes of a QP after `change`. Refuses a transition that does not exist, a mask with
/// too few or too many bits for it, and a value out of range.
ibv_qp_attr modified(const AdapterServices& adapter, ibv_qp_type type, const ibv_qp_attr& current,
                     const ibv_qp_attr& change, unsigned mask);

}  // namespace ibemu::transport
