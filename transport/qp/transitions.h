// The rules of Modify QP (IBA vol. 1, 11.2.5.2), as Linux applies them. These functions change
// nothing, and only read the adapter's ports, which the caller must keep from changing.
#pragma once

#include <infiniband/verbs.h>

#include "transport/services/adapter_services.h"

namespace ibemu::transport {

/// Throws Refusal if the adapter cannot send by this address vector.
void check_path(const AdapterServices& adapter, const ibv_ah_attr& path);

/// Returns the attributes of a QP after `change`. Throws Refusal for a transition that does not
/// exist, a mask with too few or too many bits for it, and a value out of range.
ibv_qp_attr modified(const AdapterServices& adapter, ibv_qp_type type, const ibv_qp_attr& current,
                     const ibv_qp_attr& change, unsigned mask);

}  // namespace ibemu::transport
