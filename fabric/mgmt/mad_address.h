#pragma once

#include <optional>

#include "wire/headers.h"

namespace ibemu::fabric {

/// The other party of a MAD. The address that one came from is also the one to answer to.
struct MadAddress {
  Lid lid;
  Qpn qpn = kGsiQpn;  ///< An SMP goes to QP0 whatever this says.
  Sl sl;
  std::uint8_t path_bits = 0;    ///< Which of our own LIDs is used.
  std::uint16_t pkey_index = 0;  ///< In our own port's table.
  std::optional<wire::Grh> grh;  ///< As on a packet that we send: the DGID is the other's.
  QKey qkey = kGsiQKey;
};

}  // namespace ibemu::fabric
