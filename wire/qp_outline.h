#pragma once

#include "wire/types.h"

namespace ibemu {

/// The attributes of a QP that its process publishes, so that the daemon can list and diagnose it.
struct QpOutline {
  Qpn number;  ///< This is zero if the entry describes no QP.
  Qpn peer_qp;
  Lid peer_lid;
  std::uint8_t type = 0;   ///< This holds an ibv_qp_type.
  std::uint8_t state = 0;  ///< This holds an ibv_qp_state.
  std::uint8_t port = 0;   ///< The port's number, which is zero while the QP is in Reset.
};

}  // namespace ibemu
