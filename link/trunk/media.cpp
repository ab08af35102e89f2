#include "link/trunk/media.h"

#include "link/trunk/dpdk/module.h"
#include "link/trunk/medium.h"
#include "link/trunk/ring_medium.h"
#include "link/trunk/udp/udp_medium.h"

namespace ibemu::link::trunk {

std::unique_ptr<Medium> open_medium(const MediumSettings& settings) {
  return std::visit([](const auto& chosen) { return make_medium(chosen); }, settings);
}

}  // namespace ibemu::link::trunk
