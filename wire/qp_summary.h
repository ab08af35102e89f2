#pragma once

#include "wire/types.h"

namespace ibemu {

/// What an onlooker sees of a QP.
struct QpSummary {
  Qpn number;  ///< Zero stands for no QP.
  Qpn peer_qp;
  Lid peer_lid;
  std::uint16_t sends_outstanding = 0;
  std::uint16_t receives_posted = 0;  ///< To its own queue, not to an SRQ.
  std::uint8_t type = 0;              ///< An ibv_qp_type.
  std::uint8_t state = 0;             ///< An ibv_qp_state.
  std::uint8_t port = 0;              ///< Zero in Reset.
};

}  // namespace ibemu
