#pragma once

#include <cstring>
#include <type_traits>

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
  /// This is asked for every packet, and member by member it takes seven branches.
  bool operator==(const Flow& other) const { return std::memcmp(this, &other, sizeof other) == 0; }
};
static_assert(std::has_unique_object_representations_v<Flow>);

}  // namespace ibemu
