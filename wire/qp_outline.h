#pragma once

#include "wire/types.h"

namespace ibemu {

/// What an onlooker sees of a QP.
struct QpOutline {
  Qpn number;  ///< Zero stands for no QP.
  Qpn peer_qp;
  Lid peer_lid;
  std::uint8_t type = 0;   ///< An ibv_qp_type.
  std::uint8_t state = 0;  ///< An ibv_qp_state.
  std::uint8_t port = 0;   ///< Zero in Reset.
};

}  // namespace ibemu
