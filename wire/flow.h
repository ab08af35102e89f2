#pragma once

#include "wire/types.h"

namespace ibemu {

/// All that decides which way a packet goes from its adapter, and whether it may.
struct Flow {
  Qpn dest_qp;
  Lid dlid;
  PKey pkey;
  std::uint8_t port = 1;
  Vl vl;
  Sl sl;
  Mtu mtu = Mtu::k256;

  constexpr auto operator<=>(const Flow&) const = default;
};

}  // namespace ibemu
